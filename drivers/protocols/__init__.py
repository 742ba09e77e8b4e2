"""The wire protocols. Nothing here opens a device or reads a clock."""
