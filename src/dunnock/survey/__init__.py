"""Analysing many recordings into a folder of results, and reading that folder.

`run` leads the way. `identity` tells the `journal` where its recordings are, and `pending` what is left to do. `update`
fills the journal, through `workers` or from kept `descriptions`, and `tables` writes it out.
`folder` and `summary` need only the tables.
"""
