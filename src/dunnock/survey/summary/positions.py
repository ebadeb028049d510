"""Where the sites are, as exactly as the user is willing to tell."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.errors import UsageError
from dunnock.survey.folder import Survey

_KM_PER_DEGREE = 111.195


@dataclass(frozen=True)
class Secrecy:
    """How positions are given: not at all unless `shown`, and with `blur_km` as the middle of a grid's square.

    A grid is used, and not a random shift, because the mean of many shifted positions is the true one.
    """

    blur_km: float | None = None
    shown: bool = True

    def __post_init__(self) -> None:
        if self.blur_km is not None and not 0 < self.blur_km <= 1000:
            raise UsageError(f"expected to blur positions by more than 0 and up to 1000 km, got {self.blur_km}")

    @property
    def is_exact(self) -> bool:
        return self.shown and self.blur_km is None

    @property
    def uncertainty_m(self) -> int:
        """Give the distance from a square's middle to its corners, with a margin as it is not quite square."""
        return math.ceil(750 * (self.blur_km or 0))

    def applied(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give the table with its `latitude` and `longitude` blurred or removed, as asked."""
        if not self.shown:
            return table.assign(latitude=np.nan, longitude=np.nan)
        if self.blur_km is None:
            return table
        step = self.blur_km / _KM_PER_DEGREE
        latitude = ((table["latitude"] // step + 0.5) * step).clip(-90, 90)
        step_east = np.minimum(step / np.cos(np.radians(latitude)), 360)
        longitude = (((table["longitude"] + 180) // step_east + 0.5) * step_east - 180).clip(-180, 180)
        return table.assign(latitude=latitude.round(5), longitude=longitude.round(5))


def placed_files(survey: Survey, *, roughly: bool = False) -> pd.DataFrame:
    """Give the survey's files, with its `--lat` and `--lon` for those that have no position.

    Where several sites share that place it is no site's own, and serves only `roughly`, as for the sun.
    """
    files, about = survey.files, survey.about
    if "lat" not in about or not (roughly or files["site"].nunique() == 1):
        return files
    return files.fillna({"latitude": about["lat"], "longitude": about["lon"]})


def site_positions(survey: Survey, secrecy: Secrecy, *, roughly: bool = False) -> pd.DataFrame:
    """Give each site's `latitude,longitude`, NaN if unknown. It is the median, as a recorder's GPS fixes wander."""
    by_site = placed_files(survey, roughly=roughly).groupby("site")
    return secrecy.applied(by_site[["latitude", "longitude"]].quantile(0.5, interpolation="lower"))
