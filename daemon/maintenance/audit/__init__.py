"""Checks exported events and answers without the box. It needs only the public key.

`exports` reads the lines, `auditor` checks who signed each, and `chains` checks that the events of
one epoch follow each other.
"""
