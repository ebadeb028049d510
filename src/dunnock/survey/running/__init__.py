"""A survey's run: its `steps`, settings and model, and what is left to do."""
