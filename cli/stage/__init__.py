"""What `paraph demo` is made of: a broker, a box with a virtual pad, and a scripted till."""
