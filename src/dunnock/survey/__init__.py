"""Analysing many recordings into a folder of results, and reading that folder.

`run` starts the workers, and `running/steps` leads the way. `identity` tells the `journal` where its recordings are.
`running/update` fills the journal, through `workers` or from kept `descriptions`, and `writing` makes tables of it.
`folder` and `summary` need only the tables.
"""
