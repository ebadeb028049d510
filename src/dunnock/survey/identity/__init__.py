"""Which recording each file holds: `inputs` lists files, `recognition` knows them again, `copies` counts each once."""
