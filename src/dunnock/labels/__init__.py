"""The event table, and one module per file format."""
