"""The syllables of labels and of whole surveys as one table, with the bird and day of each."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.recorders.metadata import read_metadata
from dunnock.errors import LabelError, UsageError
from dunnock.files import is_survey
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.examples import Data
from dunnock.labels.examples.remarks import report_alike
from dunnock.labels.paths import map_distinct, shared_length
from dunnock.labels.sheets.text import TEXT, as_text
from dunnock.store.examples import gather_examples
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import is_record, reviewed_batches


def read_transcript(data: Data | Survey, *, by: Sequence[str] = (), label_column: str | None = None) -> pd.DataFrame:
    """Read an event table with a text column for each of `by`. A survey gives all its detections, as reviewed."""
    items = [item.folder if isinstance(item, Survey) else item for item in as_list(data)]
    tables = [_reviewed(Survey(item)) for item in items if _is_survey(item)]
    if labels := [item for item in items if not _is_survey(item)]:
        tables.append(gather_examples(labels, label_column=label_column, needs_audio=False))
    table = pd.concat([each for each in tables if len(each)] or tables[:1], ignore_index=True)
    return table.assign(**{name: group_column(table, name) for name in by if len(table)})


def _is_survey(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and is_survey(item)


def reviewed_syllables(survey: Survey) -> pd.DataFrame:
    """Give EVENT_COLUMNS, `probability` and any `channel` of every syllable that counts, as the review leaves it."""
    table = pd.concat((batch[is_record(batch)] for batch in reviewed_batches(survey)), ignore_index=True)
    table = table.sort_values(["row", "start_s"], kind="stable", ignore_index=True)[[*EVENT_COLUMNS, "probability"]]
    channel = survey.about.get("channel")
    return table if channel is None else table.assign(channel=channel)


def _reviewed(survey: Survey) -> pd.DataFrame:
    table = reviewed_syllables(survey).merge(survey.files[["file", "site", "time"]], on="file")
    return table.assign(file=map_distinct(table["file"], os.path.realpath))


def group_column(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    """Give a column as the rows state it. A missing `bird` or `day` is inferred from the recording."""
    if name == "file":
        return table["file"]
    values = _stated(table, name)
    report_alike(values.dropna().unique(), f"values of {name}")
    if name == "bird":
        # Labels without a group have their recording for one.
        grouped = table[table["group"] != table["file"]] if "group" in table else table
        values = values.fillna(_stated(grouped, "group"))
        return values.fillna(_folders(table["file"]))
    if name == "day":
        times = _stated(table, "time").groupby(table["file"]).transform("first")
        values = values.fillna(_stated(table, "date")).fillna(times.str.extract(r"^(\d{4}-\d\d-\d\d)", expand=False))
        values = values.fillna(map_distinct(table["file"][values.isna()], _recorded_on))
        if (values == "").all():
            raise LabelError(
                f"no recording states its date, such as {table['file'].iloc[0]}; give the labels a column `day`"
            )
    elif values.isna().all():
        known = ", ".join(str(column) for column in table.columns if column != "origin")
        raise UsageError(f"cannot count by {name!r}; expected bird, day or a filled column among {known}")
    return values.fillna("")


def _stated(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    """Give a column as text, which is missing where it is empty or absent. Its heading may be in any case."""
    column = next((table[heading] for heading in table.columns if str(heading).lower() == name.lower()), None)
    text = pd.Series("", table.index, TEXT) if column is None else map_distinct(as_text(column), tidy_label)
    return text.mask(text == "")


def _folders(files: "pd.Series[str]") -> "pd.Series[str]":
    """Give the first folder in which the recordings' paths differ. So a bird's folder may hold one for each day."""
    folders = {file: Path(file).absolute().parent.parts for file in files.unique()}
    depth = shared_length(folders.values())
    return map_distinct(files, lambda file: folders[file][: depth + 1][-1])


def _recorded_on(file: str) -> str:
    start = read_metadata(file).start
    return start.date().isoformat() if start else ""
