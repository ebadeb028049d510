"""Labels in BirdNET's form, `Scientific name_Common name`."""

import re

# A sound that is no species repeats its name, as in `Engine_Engine`. `Parus major_song` is a user's own label.
_TWO_NAMES = re.compile(r"(?:(.+)_(?=\1$)|[A-Z][a-z]+(?: [a-z-]+){1,2}_(?=[A-ZÀ-Þ]|d'))(.+)")


def common_name(label: str) -> str:
    """What pages and terminal tables show. Any other label is shown as it is."""
    match = _TWO_NAMES.fullmatch(label)
    return match[2] if match else label


def scientific_name(label: str) -> str:
    """Empty, unless the label has two different names."""
    match = _TWO_NAMES.fullmatch(label)
    return label[: match.start(2) - 1] if match and not match[1] else ""
