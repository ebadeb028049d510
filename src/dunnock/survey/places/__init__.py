"""Where and when each recording was made."""
