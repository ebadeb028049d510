"""What users see. The packages here draw on the modules beside them, of which only `style` loads Matplotlib."""
