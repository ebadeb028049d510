"""Recordings: finding them, reading them in chunks, and knowing them again by their sound."""
