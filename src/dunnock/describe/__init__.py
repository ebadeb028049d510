"""Descriptions: boxes in, numbers out."""
