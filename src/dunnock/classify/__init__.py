"""Classifiers, as scikit-learn estimators, and the scorers that a model keeps of them."""
