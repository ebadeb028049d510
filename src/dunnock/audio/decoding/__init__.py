"""From the bytes of a file or a pipe to mono samples."""
