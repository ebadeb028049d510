"""Surveys of other programs' results."""
