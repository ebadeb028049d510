"""An evaluation on a terminal, as figures and as a page."""
