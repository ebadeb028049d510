"""Descriptions that use a backbone: the embeddings of its windows, and of each voice in them."""
