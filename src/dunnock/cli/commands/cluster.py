import logging
from pathlib import Path
from typing import Annotated

import typer

from dunnock.cli import options
from dunnock.errors import UsageError
from dunnock.files import check_writable

log = logging.getLogger(__name__)


def cluster(
    audio: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIO...|MANIFEST", help="Audio files or folders, or label files with boundaries."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    method: Annotated[
        str | None,
        typer.Option(
            metavar="floor|energy|tonal", help="How syllables are found. Default: by their level, as suits one bird."
        ),
    ] = None,
    types: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The number of types. Default: found from the data.")
    ] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Give types to cage noise and lone calls too.")] = False,
    channel: options.Channel = None,
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Group unlabelled syllables into types, with a contact sheet.

    \b
    Example:
      dunnock cluster songs/ -o types/
    """
    from dunnock.discover.cluster import cluster as find_clusters
    from dunnock.files import is_survey
    from dunnock.labels.events import is_target
    from dunnock.labels.formats import MANIFEST
    from dunnock.labels.sheets.csv_out import write_csv
    from dunnock.view.reports.contact_sheet import CONTACT_SHEET, write_contact_sheet

    if output.is_file() or is_survey(output):
        raise UsageError(f"{output} is a {'file' if output.is_file() else 'survey'}; give clusters their own folder")
    for name in (MANIFEST, CONTACT_SHEET):
        check_writable(output / name, overwrite=force)
    table = find_clusters(audio, method=method, types=types, keep_all=keep_all, channel=channel, seed=seed)
    write_csv(table, output / MANIFEST)
    write_contact_sheet(table, output / CONTACT_SHEET)
    typed = table["label"][is_target(table["label"])]
    log.info("Sorted %d syllables into %d types: %s", len(typed), typed.nunique(), output / MANIFEST)
    if len(typed) < len(table):
        log.info("%d other sounds are `noise` or `unknown`", len(table) - len(typed))
    log.info("See them in %s, and name them with: dunnock review %s", output / CONTACT_SHEET, output)
    raise typer.Exit(1 if table.attrs["problems"] else 0)
