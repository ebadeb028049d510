"""Detectors: sound in, boxes out."""
