"""Splits, metrics and noise trials."""
