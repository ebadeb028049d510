"""From the journal to the files in a survey's folder."""
