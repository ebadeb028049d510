"""Plots, the report and the review page."""
