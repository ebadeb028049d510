"""The fitted part of each classifier that a model keeps. Nothing here imports scikit-learn, which loads slowly."""
