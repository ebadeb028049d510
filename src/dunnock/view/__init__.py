"""What users see. `plots`, `evaluation`, `reports` and `review` draw on the four modules beside them."""
