"""The steps of training that need sound. Each gives described syllables, or a copy of a chunk to find them in."""
