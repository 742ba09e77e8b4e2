"""Training and stroke extraction each run in a worker process that lives for one job.

There they cannot delay the pad's reader or a decision, and their memory is given back.
"""
