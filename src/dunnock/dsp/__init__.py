"""Framing, spectra and filter banks."""
