"""Bringing a folder that an earlier release wrote to the present formats, once, when it is opened.

Each database changes in one transaction, so a kill leaves it as it was, and the next opening starts again.
"""

from pathlib import Path

from dunnock.files import DECISIONS, DETECTIONS, FILES, JOURNAL
from dunnock.store import journal
from dunnock.store.database import connect, copy_if_read_only, exists, stored_format
from dunnock.store.decisions import file as decisions_file


def migrate(folder: Path) -> None:
    """Migrate whatever the folder holds: a survey, review decisions, both or neither."""
    folder = folder.resolve()
    if _is_old_survey(folder):
        from dunnock.store.migrations.survey import migrate_survey

        copy_if_read_only(folder / JOURNAL)
        migrate_survey(folder)
    if exists(folder / DECISIONS):
        with connect(folder / DECISIONS) as connection:
            version = stored_format(connection, folder / DECISIONS, decisions_file.FORMAT_VERSION)
        if 0 < version < decisions_file.FORMAT_VERSION:
            from dunnock.store.migrations.decisions import migrate_decisions

            copy_if_read_only(folder / DECISIONS)
            migrate_decisions(folder)


def _is_old_survey(folder: Path) -> bool:
    """Tell whether a survey has an earlier format. Up to format 2, one could be kept without its journal."""
    if exists(folder / JOURNAL):
        with connect(folder / JOURNAL) as connection:
            if version := journal.journal_format(connection, folder / JOURNAL):
                return version < journal.FORMAT_VERSION
    return (folder / DETECTIONS).is_file() and (folder / FILES).is_file()
