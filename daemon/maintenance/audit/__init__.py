"""Checks exported events and answers without the box. Needs only its public key.

`exports` reads the lines, `pins` the keys, `auditor` checks each signature, and `chains` what the
events of one epoch say about each other.
"""
