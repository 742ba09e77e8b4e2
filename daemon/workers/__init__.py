"""Training and stroke extraction, each in a process that lives for one job.

There they cannot hold up the pad's reader or a decision, and their memory is given back.
"""
