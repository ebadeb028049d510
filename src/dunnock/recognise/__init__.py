"""Recipes, training, the model and its file."""
