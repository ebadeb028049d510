"""The steps of `survey/run.py`: its settings, its model, and what is left to do."""
