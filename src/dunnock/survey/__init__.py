"""Analysing many recordings into a folder of results, and reading that folder.

`run` leads the way: `pending` compares the recordings with the `journal`, `workers` fill the journal, and `tables`
writes it out. `folder` and `summary` need only the tables.
"""
