"""Handwritten signature verification for a till."""
