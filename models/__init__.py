"""Signatures and what is computed from them. Pure: no clock, socket or database."""
