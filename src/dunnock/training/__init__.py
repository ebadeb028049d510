"""Training, in this order: examples, described syllables, chosen rows, a fit, and its calibration."""
