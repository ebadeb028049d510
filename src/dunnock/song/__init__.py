"""Finding and measuring syllables, with no model."""
