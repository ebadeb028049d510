"""Running a survey's jobs: `dispatch` feeds them to a pool, local or on Dask, whose processes each hold an analyser."""
