"""The back office of a chain of tills."""
