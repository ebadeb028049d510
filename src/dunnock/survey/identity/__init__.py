"""Which recording each file holds: `inputs` lists files, `recognition` finds known ones, `copies` counts each once."""
