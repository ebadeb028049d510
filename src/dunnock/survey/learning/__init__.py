"""From a review to a better model, and what to review next."""
