"""One thin module per command. Numeric libraries are imported inside the functions, so that --help is quick."""
