"""A short table of the sites, to check before the long work starts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median_low

from dunnock.audio.recorders.header import Header
from dunnock.audio.recorders.metadata import Metadata, header_metadata
from dunnock.audio.recorders.timestamps import is_unset
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.store.journal import printable
from dunnock.survey.places.deployments import Deployment
from dunnock.survey.places.placing import Place

_HEADINGS = ["Site", "Position", "Zone", "First", "Last", "Files", "Hours", ""]
_NUMBER_COLUMNS = (5, 6)
_BATCH = 64
_MOST_SITES = 60


def read_headers(files: Sequence[str]) -> dict[str, tuple[Metadata, float]]:
    """Give what each file states and its duration, without decoding it."""
    batches = [files[first : first + _BATCH] for first in range(0, len(files), _BATCH)]
    read = track(map_threads(_read_batch, batches), "Reading headers", total=len(batches))
    return dict(zip(files, (header for batch in read for header in batch), strict=True))


def sites_overview(
    places: Mapping[str, Place], durations_s: Mapping[str, float], deployments: Sequence[Deployment]
) -> str:
    """Tabulate each site's position, zone, first and last date, and hours."""
    by_site: dict[str, list[tuple[Place, float]]] = defaultdict(list)
    for file, place in places.items():
        by_site[place.site].append((place, durations_s[file]))
    rows = [_site_row(site, recordings) for site, recordings in sorted(by_site.items())]
    # In a long list, the sites with a remark are the ones to see.
    shown = sorted(sorted(rows, key=lambda row: not row[-1])[:_MOST_SITES])
    lines = _aligned([_HEADINGS, *shown])
    if len(rows) > len(shown):
        lines.append(f"and {len(rows) - len(shown):,} more sites")
    if unused := sorted({row.site for row in deployments} - by_site.keys()):
        lines.append(f"In the deployments table, but without recordings here: {', '.join(unused)}")
    return printable("\n".join(lines))


def _read_batch(files: Sequence[str]) -> list[tuple[Metadata, float]]:
    return [(header_metadata(header), header.duration_s) for header in map(Header, map(Path, files))]


def _site_row(site: str, recordings: list[tuple[Place, float]]) -> list[str]:
    counted = [(place, duration_s) for place, duration_s in recordings if not place.outside]
    places = [place for place, _ in counted or recordings]
    starts = [start for place, _ in counted if (start := place.local_start)]
    remarks = {
        "outside the deployments": len(recordings) - len(counted),
        "without a time": len(counted) - len(starts),
        "with an unset clock": sum(map(is_unset, starts)),
    }
    return [
        site,
        _position(places),
        " ".join(sorted({place.timezone for place in places} - {""})) or "unknown",
        f"{min(starts):%Y-%m-%d}" if starts else "",
        f"{max(starts):%Y-%m-%d}" if starts else "",
        f"{len(counted):,}",
        f"{sum(duration_s for _, duration_s in counted) / 3600:,.2f}",
        "; ".join(f"{count:,} {remark}" for remark, count in remarks.items() if count),
    ]


def _position(places: list[Place]) -> str:
    """Write the middle position with its hemispheres, where a lost minus sign is easier to see."""
    positions = [place.position for place in places if place.position]
    if not positions:
        return "unknown"
    north, east = map(median_low, zip(*positions, strict=True))
    return f"{abs(north):.4f} {'S' if north < 0 else 'N'}, {abs(east):.4f} {'W' if east < 0 else 'E'}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if number in _NUMBER_COLUMNS else "<" for number in range(len(widths))]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]
