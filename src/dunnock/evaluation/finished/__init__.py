"""Scoring finished models against labels, window by window."""
