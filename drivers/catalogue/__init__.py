"""Which pads exist, and which of them are plugged in."""
