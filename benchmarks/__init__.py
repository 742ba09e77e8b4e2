"""Speed and size. `make bench` runs `python -m benchmarks`; docs/performance.md has the results."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
