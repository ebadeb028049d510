"""Reviewing a folder: its songs, the queues, precision and learning. The page is in `view/review`."""
