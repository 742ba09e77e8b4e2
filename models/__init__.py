"""Signatures and what is computed from them. This code uses no clock, socket or database."""
