"""The kept descriptions, which another model can score: `packing` in a worker, and their Parquet `files`."""
