"""What went wrong in a run."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from dunnock.files import FILES
from dunnock.model.tables import report_unexpected
from dunnock.store.journal import Journal, printable
from dunnock.store.layout import UNEXPECTED
from dunnock.survey.folder import Survey
from dunnock.survey.identity.inputs import count_files
from dunnock.survey.reviewed import has_verdict, reviewed_batches

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 10


def report_problems(journal: Journal, inputs: Collection[str]) -> list[tuple[str, str, str]]:
    """Say what went wrong with this run's inputs, and return it. Only the first few are named, as files.csv has all."""
    problems, remarks = [], []
    for entry in journal.entries(with_remarks=True):
        if entry.path not in inputs:
            continue
        if entry.status in ("failed", "partial"):
            problems.append((os.path.normpath(journal.folder / entry.path), entry.status, entry.message))
        elif remark := entry.message or entry.note:
            remarks.append(remark)
    if remarks:
        log.warning("Remarks on %s are in %s, such as: %s", count_files(len(remarks)), FILES, remarks[-1])
    failed = sorted(problem for problem in problems if problem[1] == "failed")
    partly_read = sorted(problem for problem in problems if problem[1] == "partial")
    lines = [f"{printable(path)}: {message}" for path, _, message in failed]
    # A cause that a folder's files share, such as their sample rate, is said once.
    alike = defaultdict(list)
    for path, _, message in partly_read:
        alike[Path(path).parent, message].append(path)
    for (folder, message), paths in alike.items():
        where = f"{count_files(len(paths))} in {folder}" if paths[1:] else paths[0]
        lines.append(f"{printable(where)}: only partly analysed: {message}")
    for line in lines[:_PROBLEMS_SHOWN]:
        log.warning("%s", line)
    if problems:
        total = count_files(len(inputs))
        log.warning("Of %s, %d failed and %d were partly analysed; see %s", total, len(failed), len(partly_read), FILES)
    return failed + partly_read


def report_unexpected_species(survey: Survey) -> None:
    """Name the species of the unexpected detections that nobody has checked."""
    if survey.about.get("unexpected"):
        rows = pd.concat(batch[batch["unexpected"] & ~has_verdict(batch)] for batch in reviewed_batches(survey))
        advice = f"They are in {UNEXPECTED}, and come first in `dunnock review`"
        report_unexpected(rows.groupby("label")["probability"].max(), advice)
