"""Tags exported from web platforms: Arbimon's pattern matches and training sets, and WildTrax's reports."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from dunnock.labels.columns import choose_labels
from dunnock.labels.events import UNKNOWN
from dunnock.labels.sheets.dates import parse_dates
from dunnock.labels.sheets.numbers import MISSING, parse_numbers
from dunnock.labels.sheets.tables import Sheet, column_key
from dunnock.labels.sheets.text import TEXT

_IS_PRESENT = {"present": True, "1": True, "true": True, "yes": True}
_IS_PRESENT |= {"not present": False, "absent": False, "0": False, "false": False, "no": False}


def _arbimon_events(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Apply Arbimon's verdicts. A rejected match is known not to be the species, and an unchecked one is unknown."""
    table = parse_numbers(table, ["start_s", "end_s", "low_hz", "high_hz"], sheet.path, delimiter=";")
    verdicts = table.filter(["expert_validated", "validated", "consensus_validated"])
    if not len(verdicts.columns):
        return table
    # The first of these columns that has a verdict decides.
    is_present = pd.Series(float("nan"), table.index)
    for _, cells in verdicts.items():
        is_present = is_present.fillna(cells.str.lower().map(_IS_PRESENT).astype(float))
    labels = table["label"].mask(is_present == 0, "other").mask(is_present.isna(), UNKNOWN)
    rejected = table["label"].where(is_present == 0, "")
    return table.drop(columns=verdicts.columns).assign(label=labels, not_label=rejected)


def _wildtrax_events(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Make events of WildTrax's tags. A recording without any tag has a row without a time, which is left out."""
    table = table[~table["start_s"].isin(MISSING)]
    bands = [name for name in ("low_hz", "high_hz") if name in table]
    table = table.assign(**{name: table[name].str.replace(r"(?i) ?k?hz$", "", regex=True) for name in bands})
    table = parse_numbers(table, ["start_s", "duration_s", *bands], sheet.path, delimiter=";", times=["start_s"])
    if "high_hz" in table and table["high_hz"].max() < 200:  # Older reports give kilohertz.
        table[bands] = (1000 * table[bands]).round(3)
    table["end_s"] = (table["start_s"] + table.pop("duration_s")).round(9)

    cells = table.reindex(columns=["file", "site", "day", "clock", "scientific", "common"], fill_value="")
    cells = cells.mask(cells.isin(MISSING), "").astype(TEXT)
    table["file"] = cells["file"].mask(cells["file"] == "", _stored_names(cells[cells["file"] == ""], sheet))

    has_both_names = (cells["scientific"] != "") & (cells["common"] != "")
    labels = table["label"].mask(has_both_names, cells["scientific"].str.capitalize() + "_" + cells["common"])
    is_unknown = cells["common"].str.match("Unidentified|Unknown") | (table["label"] == "UNKN")
    return table.assign(label=labels.mask(is_unknown, UNKNOWN))


def _stored_names(cells: pd.DataFrame, sheet: Sheet) -> "pd.Series[str]":
    """Name recordings as WildTrax does: LOCATION_YYYYMMDD_HHMMSS."""
    written = (cells["day"] + " " + cells["clock"]).str.strip()
    places = {
        text: f"{sheet.path} line {line}: recording_date_time" for line, text in written.drop_duplicates().items()
    }
    starts = parse_dates({text: text for text in places}, places)
    names = [f"{site}_{starts[text]:%Y%m%d_%H%M%S}.wav" for site, text in zip(cells["site"], written, strict=True)]
    return pd.Series(names, cells.index, TEXT)


class _Platform(NamedTuple):
    """One platform's export. `columns` lists the keys for each of Dunnock's names, and `finish` makes the events."""

    required: tuple[str, ...]
    columns: dict[str, tuple[str, ...]]
    finish: Callable[[pd.DataFrame, Sheet], pd.DataFrame]

    def fits(self, keys: set[str]) -> bool:
        return all(not keys.isdisjoint(self.columns[name]) for name in self.required)


_FILE = ("file", "filename", "file_name")
_PLATFORMS = [
    _Platform(
        ("file", "label", "start_s", "end_s"),
        {
            "file": ("recording", *_FILE),
            "site": ("site",),
            "label": ("species", "scientific_name", "label"),
            "start_s": ("x1",),
            "end_s": ("x2",),
            "low_hz": ("y1",),
            "high_hz": ("y2",),
            **{key: (key,) for key in ("songtype", "validated", "expert_validated", "consensus_validated")},
        },
        _arbimon_events,
    ),
    _Platform(
        ("label", "start_s", "duration_s"),
        {
            "file": ("source_file_name", *_FILE),
            "site": ("location",),
            "day": ("recording_date_time", "recording_date"),
            "clock": ("recording_time",),
            "label": ("species_code", "species", "label"),
            "scientific": ("species_scientific_name", "scientific_name"),
            "common": ("species_common_name", "species_english_name"),
            "start_s": ("detection_time", "tag_start_s"),
            "duration_s": ("tag_duration", "tag_duration_s"),
            "low_hz": ("min_tag_freq",),
            "high_hz": ("max_tag_freq",),
            "vocalization": ("vocalization",),
        },
        _wildtrax_events,
    ),
]
_KEPT = ["file", "start_s", "end_s", "low_hz", "high_hz", "label", "not_label", "site", "songtype", "vocalization"]


def sniff(sheet: Sheet) -> bool:
    return any(platform.fits(header.keys) for header in sheet.headers([]) for platform in _PLATFORMS)


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    header, platform = next((h, each) for h in sheet.headers([]) for each in _PLATFORMS if each.fits(h.keys))
    written = sheet.rows(header)
    by_key = {column_key(name): cells for name, cells in written.items()}
    given = {name: [by_key[key] for key in keys if key in by_key] for name, keys in platform.columns.items()}
    table = pd.DataFrame({name: columns[0] for name, columns in given.items() if columns})
    if label_column is not None:
        labels = choose_labels(written, sheet.path, label_column)["label"]
        table = table.drop(columns="scientific", errors="ignore").assign(label=labels)
    return platform.finish(table, sheet).filter(_KEPT)
