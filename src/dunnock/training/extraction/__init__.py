"""The steps of training that need audio: extracting described syllables, and making noisy and distant copies."""
