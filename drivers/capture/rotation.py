"""Turns a signature upright, for a pad that is mounted sideways or upside down."""

from dataclasses import replace

from paraph.models.signature import Signature


def upright(signature: Signature, rotation_deg: int) -> Signature:
    """`rotation_deg` is how far the pad is turned clockwise, as the customer sees it."""
    at_mm = (signature.x_mm + 1j * signature.y_mm) * (-1j) ** (rotation_deg // 90)
    azimuth_deg = signature.azimuth_deg
    return replace(
        signature,
        x_mm=at_mm.real,
        y_mm=at_mm.imag,
        azimuth_deg=None if azimuth_deg is None else (azimuth_deg + rotation_deg) % 360,
    )
