"""Latitudes and longitudes as recorders write them and as people type them. Each function raises ValueError."""

import re
from typing import TypeAlias

Position: TypeAlias = tuple[float, float]
"""A latitude and a longitude, in degrees north and east."""

HEMISPHERES = {"latitude": ("N", "S"), "longitude": ("E", "W")}
_MAX_DEGREES = {"latitude": 90, "longitude": 180}
_NUMBER = r"\d+(?:[.,]\d*)?|[.,]\d+"
_UNIT_MARKS = r"[\s°º˚'′’‘´\"″”“:]+|(?<=\d)-(?=\d)"
_ANGLE = re.compile(rf"([NSEW]?) ?([+-]?) ?({_NUMBER})(?: ({_NUMBER}))?(?: ({_NUMBER}))? ?([NSEW]?)")
# The ways to separate a latitude from a longitude, of which the first that matches counts.
_PAIRS = [
    r"([+-][\d.]+) ?([+-][\d.]+)(?:[+-][\d.]+)?(?:CRS.*?)?/?",  # ISO 6709, perhaps with a height.
    r"([^NS]+[NS])[\s,;/]*([^EW]+[EW])",
    r"([NS][^EW]+?)[\s,;/]*([EW].+)",
    r"(.+?)(?:, |[;/])(.+)",
    r"(\S+) +(\S+)",
    r"([^,]*\.[^,]*|[+-]?\d+),([^,]*\.[^,]*)",
]


def parse_degrees(text: str, axis: str) -> float:
    """Read a latitude or longitude such as `-71.5`, `71,5 W`, `W 71° 30.0'` or `71°30'00"W`."""
    angle = _ANGLE.fullmatch(re.sub(f"(?:{_UNIT_MARKS})+", " ", _plain(text)).strip())
    if angle is None or (angle[1] and angle[6]):
        raise ValueError(f"expected a {axis} such as 71.5, -71.5 or 71°30'{HEMISPHERES[axis][1]}, got {text!r}")
    hemisphere = angle[1] or angle[6]
    if hemisphere and hemisphere not in HEMISPHERES[axis]:
        raise ValueError(f"the {axis} {text!r} says {hemisphere}; are the latitude and the longitude swapped?")
    parts = [float(part.replace(",", ".")) for part in angle.group(3, 4, 5) if part]
    if any(part >= 60 for part in parts[1:]) or not all(part.is_integer() for part in parts[:-1]):
        raise ValueError(f"the {axis} {text!r} is not in degrees, minutes and seconds; give it in decimal degrees")
    degrees = round(sum(part / 60**place for place, part in enumerate(parts)), 9)
    if degrees > _MAX_DEGREES[axis]:
        raise ValueError(f"expected a {axis} within ±{_MAX_DEGREES[axis]} degrees, got {text!r}")
    return -degrees if angle[2] == "-" or hemisphere == HEMISPHERES[axis][1] else degrees


def parse_position(text: str) -> Position:
    """Read a latitude followed by a longitude, such as `44.25, -71.5`, `44°15'N 71°30'W` or `+44.25-071.50/`."""
    plain = _plain(text).strip("()[] ")
    for pattern in _PAIRS:
        if pair := re.fullmatch(pattern, plain):
            return parse_degrees(pair[1], "latitude"), parse_degrees(pair[2], "longitude")
    raise ValueError(f"expected a latitude and a longitude such as 44.25, -71.5, got {text!r}")


def _plain(text: str) -> str:
    """Leave only hemispheres as letters, so that the s of seconds is not taken for south."""
    text = re.sub("[−–]", "-", text.upper())
    # A spreadsheet may save a number as 4.425E+01.
    text = re.sub(r"^-?\d(?:[.,]\d+)?E[+-]\d\d\b(?![.,])", lambda n: f"{float(n[0].replace(',', '.')):.9f}", text)
    text = re.sub(r"(?<![A-Z])(NORTH|SOUTH|EAST|WEST)(?![A-Z])", lambda word: word[0][0], text)
    text = re.sub(r"(?<=\d) ?M ?([\d.,]+) ?S", r"'\1'", text)
    return re.sub(r"DEG(?:REES)?|MIN|SEC|(?<=\d) ?[DM](?![A-DF-MO-RT-V])", "'", text).strip()
