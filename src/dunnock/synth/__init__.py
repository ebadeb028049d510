"""Invented birds and weather, for the demo, tests, negatives and pre-training."""
