"""Writing the files in a survey's folder from its journal."""
