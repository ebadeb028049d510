"""Models that stand on BirdNET, and the limits on their species."""
