"""libfaketime 0.9.10 shifts the monotonic deadline of `time.sleep`, which then raises EINVAL."""

import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds)
