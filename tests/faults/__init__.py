"""The fault run: real daemons under traffic, while they are killed and their world misbehaves."""
