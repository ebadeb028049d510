"""A species and its names: scientific, common, older and newer, codes, and what is no species."""
