"""Analysing many recordings into a folder of results, and reading that folder.

`run` starts the workers, and `running/steps` takes the steps in order. `identity` tells the journal where its
recordings are, and `running/update` fills it, through `workers` or from kept descriptions. `writing` stores the results
and exports them as tables. `folder` reads the results, and `reviewed` applies the review to them.
"""
