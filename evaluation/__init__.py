"""Error rates, calibration and plots, measured on corpora of signatures."""
