"""Reads signatures from pads and from files."""
