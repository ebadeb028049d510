"""What each classifier leaves in a model. Nothing here imports scikit-learn, which is slow to load."""
