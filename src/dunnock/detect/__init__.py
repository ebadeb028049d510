"""Detectors, which find the sounds in a clip and give a box for each."""
