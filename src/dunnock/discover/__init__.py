"""Starting without labels: clustering, and search by example."""
