"""Recordings of a pad's raw traffic."""
