"""Sigma-Lognormal strokes, and the stability that is measured from them."""
