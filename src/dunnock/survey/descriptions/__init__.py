"""What a model heard, kept so that another can score it: `packing` in a worker, `store` in Parquet, and `scoring`."""
