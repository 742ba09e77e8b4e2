"""Turns a pad's samples into one signature on an even clock."""
