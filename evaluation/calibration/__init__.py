"""Fits the verifier's weights and thresholds, and validates them."""
