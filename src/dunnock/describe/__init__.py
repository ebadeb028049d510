"""Descriptions, which turn each box into features."""
