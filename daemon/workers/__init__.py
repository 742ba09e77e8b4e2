"""The work that takes too long for the main thread.

Training runs in a process that lives for one job, so that hmmlearn's memory is given back.
Stability follows every sale and costs far less than starting a process, so it runs on a thread.
"""
