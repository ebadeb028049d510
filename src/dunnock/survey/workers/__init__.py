"""Where jobs run: local processes and Dask."""
