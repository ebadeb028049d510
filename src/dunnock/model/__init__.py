"""A trained recogniser: naming, songs, streams and its file."""
