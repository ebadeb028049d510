"""The steps of Jančovič and Köküer's tonal detector: sine-distance, components and tracks."""
