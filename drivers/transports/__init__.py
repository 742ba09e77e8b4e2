"""The ways to reach a device. Each imports its own library, so only the one in use is loaded."""
