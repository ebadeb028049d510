"""The detector that learns one bird's boundaries from its user's labels."""
