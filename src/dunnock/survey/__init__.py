"""Many files: journal, workers, Dask and summaries."""
