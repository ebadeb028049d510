"""A survey's run: its `steps`, its model, and what is left to do."""
