import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli.options import Force, LabelColumn
from dunnock.cli.output import emit
from dunnock.errors import UsageError
from dunnock.files import check_writable
from dunnock.labels.formats import FORMATS, SUFFIXES

log = logging.getLogger(__name__)

FormatName = StrEnum("FormatName", list(SUFFIXES))  # type: ignore[misc]


def convert(
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS",
            help="A manifest, or labels from Raven, Audacity, Praat, BirdNET, Arbimon, WildTrax and others.",
        ),
    ],
    to: Annotated[FormatName, typer.Option(case_sensitive=False, help="The format to write.")] = FormatName["csv"],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE|DIR", help="A file, or a folder to get a file for each recording."
        ),
    ] = None,
    label_column: LabelColumn = None,
    force: Force = False,
) -> None:
    """Write a label file in another format. The audio need not be present.

    \b
    Examples:
      dunnock convert dawn.Table.1.selections.txt --to audacity -o dawn.txt
      dunnock convert survey/detections.csv --to textgrid -o textgrids
    """
    from dunnock.labels.reading import read_labels
    from dunnock.labels.writing import write_label_files, write_labels

    if output is None and to != "csv":
        raise UsageError(f"--to {to} needs an output: add -o FILE")
    if not labels.exists():
        raise UsageError(f"{labels}: no such file")
    table = read_labels(labels, label_column=label_column)
    recordings = table["file"].nunique()
    if output is None:
        emit(table, None)
    elif output.is_dir() or (FORMATS[to].one_recording and recordings > 1):
        if not output.is_dir() and (output.exists() or output.suffix.lower() in (".txt", ".textgrid")):
            raise UsageError(
                f"{to} holds one recording, but {labels} labels {recordings}; give -o a folder, to get a file for each"
            )
        written = write_label_files(table, output, format=to, overwrite=force)
        log.info("Wrote %d label(s) to %d file(s) in %s", len(table), len(written), output)
    else:
        check_writable(output, overwrite=force)
        write_labels(table, output, format=to)
        log.info("Wrote %d label(s) to %s", len(table), output)
    if not FORMATS[to].is_manifest:
        others = table.drop(columns=["file", "start_s", "end_s", "label", *FORMATS[to].holds], errors="ignore")
        if left_out := [str(name) for name, cells in others.items() if (cells.dropna() != "").any()]:
            log.info("Left out, as %s has no place for them: %s", to, ", ".join(left_out))
