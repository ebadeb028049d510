"""From examples to syllables, chosen rows, a fit and its calibration, in that order only."""
