"""Figures of recordings and of evaluations."""
