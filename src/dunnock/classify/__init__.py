"""Classifiers, as scikit-learn estimators, and the plain scorers that they leave behind."""
