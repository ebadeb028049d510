"""BirdNET as a description: its files, its networks, and what they hear in a chunk."""
