"""The self-contained pages of a survey and of a clustering."""
