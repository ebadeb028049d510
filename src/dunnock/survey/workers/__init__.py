"""The pools that run a survey's jobs, on this machine or on Dask. Each of their processes holds an analyser."""
