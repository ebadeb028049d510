"""Tables as a person reads them."""

import shutil
import textwrap
from pathlib import Path

import pandas as pd

from dunnock.cli.messages import without_controls
from dunnock.labels.paths import shared_length
from dunnock.labels.sheets.text import TEXT
from dunnock.taxa.labels import common_name, scientific_name

_ROWS_SHOWN = 200
_UNBROKEN_COLUMNS = 9
_SCIENTIFIC = "scientific name"


def site_lists(species: pd.DataFrame, efforts_s: "pd.Series[float]") -> str:
    """Format a survey's whole species list for a terminal, under a heading for each site in `efforts_s`."""
    from dunnock.model.joining import BOUT
    from dunnock.survey.summary.evidence import WRONG
    from dunnock.view.html import duration_text

    columns = {"label": "species", "grade": "how sure", "songs": "songs", "confirmed": "confirmed"}
    columns |= {"days": "days", "first_date": "first", "last_date": "last"}
    undetected, species = species[species["songs"] == 0], species[species["songs"] > 0]
    names = undetected.get("common_name", undetected["label"].map(common_name))
    shown = _with_names(_as_text(species.filter([*columns, "common_name"])), indent=2).rename(columns=columns)
    if (species["days"] == 0).all():
        shown = shown.drop(columns=["days", "first", "last"])
    for name in shown.columns.intersection(["species", _SCIENTIFIC, "how sure"]) if len(shown) else ():
        shown[name] = shown[name].str.ljust(max(len(name), shown[name].str.len().max()))
    header, *rows = shown.to_string(index=False, justify="left").splitlines()
    lines = []
    for site, effort_s in efforts_s.items():
        own = [rows[place] for place in (species["site"] == site).to_numpy().nonzero()[0]]
        species_count = ((species["site"] == site) & (species["grade"] != WRONG)).sum()
        found = "song" if own and set(species["label"]) == {BOUT} else f"{species_count or 'no'} species"
        heading = f"{without_controls(str(site))}: {found} in {duration_text(effort_s)} of sound"
        lines += [heading, *(f"  {row}" for row in ([header, *own] if own else ()))]
        if missing := names[(undetected["site"] == site) & (undetected["effort_s"] > 0)].tolist():
            lines.append(
                textwrap.fill(
                    without_controls(f"Not detected: {', '.join(missing)}"), initial_indent="  ", subsequent_indent="  "
                )
            )
        lines.append("")
    return "\n".join(lines).rstrip()


def readable(table: pd.DataFrame, *, every_row: bool = False) -> str:
    """Format the first rows, aligned, without empty columns, and with common names.

    Only a very wide table is broken into blocks of columns.
    """
    if table.empty:
        return "  ".join(map(str, table.columns)) + "\n(no rows)"
    shown, text = _as_text(table.head(len(table) if every_row else _ROWS_SHOWN).dropna(axis=1, how="all")), ""
    if "file" in shown:
        paths = [Path(file).parts for file in shown["file"]]
        if shared := shared_length(parts[:-1] for parts in paths):
            shown["file"] = [str(Path(*parts[shared:])) for parts in paths]
            text = f"In {Path(*paths[0][:shared])}:\n"
    width = shutil.get_terminal_size().columns if len(shown.columns) > _UNBROKEN_COLUMNS else None
    text += (_with_names(shown) if "label" in shown else shown).to_string(index=False, line_width=width)
    hidden = len(table) - len(shown)
    return f"{text}\n… and {hidden:,} more rows; write them all with -o FILE or a pipe" if hidden else text


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    shown = table.copy()
    for name, column in shown.items():
        if column.dtype.kind == "f":
            shown[name] = column.map(("{:.0f}" if str(name).endswith("_hz") else "{:.3f}").format, na_action="ignore")
        else:
            shown[name] = column.astype(TEXT).fillna("").map(without_controls)
    return shown.fillna("")


def _with_names(shown: pd.DataFrame, indent: int = 0) -> pd.DataFrame:
    """Replace `label` with common names, and add the scientific names if the terminal has room."""
    labels = shown["label"].astype(str)
    common = shown.assign(label=shown.get("common_name", labels.map(common_name)))
    common = common.drop(columns=["common_name", "scientific_name"], errors="ignore")
    both = common.copy()
    both.insert(list(shown).index("label") + 1, _SCIENTIFIC, labels.map(scientific_name))
    fits = indent + both.to_string(index=False).index("\n") <= shutil.get_terminal_size().columns
    return both if fits and (both[_SCIENTIFIC] != "").any() else common
