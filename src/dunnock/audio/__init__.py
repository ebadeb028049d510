"""Decoding in blocks, and what recorders say about their files."""
