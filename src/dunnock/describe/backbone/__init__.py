"""Describing boxes with a backbone: its windows, a second look at each, and their voices one at a time."""
