"""Where the sites lie, to scale and with north at the top. A map would need the network."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

_METRES_PER_DEGREE = 111_195.0
_FILLED = 0.76
"""The share of the plan's width or height that the sites span."""
_APART_PERCENT = 7.0
_SMALLEST_M = 100.0


class Marker(NamedTuple):
    """A point, in percent from the plan's lower left corner, and the numbers of the sites too close to draw apart."""

    x: float
    y: float
    numbers: list[int]


class Plan(NamedTuple):
    markers: list[Marker]
    scale_percent: float
    scale_text: str


def site_plan(sites: pd.DataFrame) -> Plan | None:
    """Lay out sites with `number,latitude,longitude`, or give None unless two have a position."""
    placed = sites.dropna(subset=["latitude", "longitude"])
    if len(placed) < 2:
        return None
    north, east = placed["latitude"].to_numpy(), placed["longitude"].to_numpy()
    # From the first site the short way round, in case the survey straddles the date line.
    east = ((east - east[0] + 180) % 360 - 180) * math.cos(math.radians(north.mean()))
    points_m = _METRES_PER_DEGREE * np.column_stack([east, north])
    side_m = max(float(np.ptp(points_m, axis=0).max()), _SMALLEST_M) / _FILLED
    percents = 50 + 100 * (points_m - (points_m.min(axis=0) + points_m.max(axis=0)) / 2) / side_m
    markers: list[Marker] = []
    for number, (x, y) in zip(placed["number"], percents.round(2).tolist(), strict=True):
        if near := [marker for marker in markers if math.hypot(marker.x - x, marker.y - y) < _APART_PERCENT]:
            near[0].numbers.append(number)
        else:
            markers.append(Marker(x, y, [number]))
    power = 10 ** math.floor(math.log10(side_m / 3))
    scale_m = max(step * power for step in (1, 2, 5) if step * power <= side_m / 3)
    return Plan(markers, 100 * scale_m / side_m, f"{scale_m / 1000:,g} km" if scale_m >= 1000 else f"{scale_m:g} m")
