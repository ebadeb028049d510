"""Sunrise and sunset, in mean solar time: the clock by which the sun is highest at about 12:00."""

from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from astral import Observer, sun

from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.survey.places.sites import zone_at

DAY_WITHOUT_POSITION_H = (6.0, 18.0)
_HOUR = timedelta(hours=1)


@lru_cache(maxsize=65_536)
def daylight_h(latitude: float, day: date) -> tuple[float, float]:
    """Give the solar hours of sunrise and sunset: 0 and 24 under the midnight sun, and 12 and 12 in the polar night."""
    # In solar time the longitude matters by a minute or so, and at Greenwich solar time is UTC.
    observer, midnight = Observer(latitude, 0.0), datetime.combine(day, time(), UTC)
    try:
        return (sun.sunrise(observer, day) - midnight) / _HOUR, (sun.sunset(observer, day) - midnight) / _HOUR
    except ValueError:
        return (0.0, 24.0) if sun.elevation(observer, midnight) > -2 else (12.0, 12.0)


def solar_lead_h(latitude: float, longitude: float, timezone: str, day: date) -> float:
    """Give how far solar time is ahead of a site's clock. A clock with no zone is taken to keep the local time."""
    zone = parse_timezone(timezone or zone_at((latitude, longitude)) or "UTC")
    offset = datetime.combine(day, time(12), zone).utcoffset() or timedelta()
    # Some islands keep the date of the other side of the date line.
    return (longitude / 15 - offset / _HOUR + 12) % 24 - 12


def clock_daylight_h(latitude: float, longitude: float, timezone: str, day: date) -> tuple[float, float] | None:
    """Give the hours of sunrise and sunset by a site's clock, or None if the sun does not both rise and set."""
    sunrise_h, sunset_h = daylight_h(latitude, day)
    if sunset_h - sunrise_h in (0, 24):
        return None
    lead_h = solar_lead_h(latitude, longitude, timezone, day)
    return (sunrise_h - lead_h) % 24, (sunset_h - lead_h) % 24
