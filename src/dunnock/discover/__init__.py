"""Clustering, search by example and xeno-canto."""
