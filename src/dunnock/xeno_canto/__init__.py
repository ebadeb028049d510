"""Training recordings from xeno-canto."""
