"""The kept descriptions, which another model can score. A worker packs them, and `files` stores them as Parquet."""
