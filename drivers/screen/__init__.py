"""What a pad's screen shows, and which of its buttons the pen presses."""
