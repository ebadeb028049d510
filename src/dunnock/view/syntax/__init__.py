"""`dunnock syntax`: its tables on disk, and its page."""
