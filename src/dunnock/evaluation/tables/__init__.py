"""Each module makes the rows of some of an evaluation's tables."""
