"""Adding, undoing and merging decisions, and reading those that no other has replaced."""

import logging
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.identity import Identity, file_identity, read_sound
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.store.decisions.file import insert_rows, select, writing
from dunnock.store.decisions.recordings import FileList, ReviewedFile, locate, survey_files

log = logging.getLogger(__name__)

SEEN_COLUMNS = [f"seen_{column}" for column in BOX_COLUMNS]
DECISION_COLUMNS = [*EVENT_COLUMNS, "verdict", "proposed", "probability", *SEEN_COLUMNS]
"""`label` and the box are what the reviewer says is there. `proposed`, `probability` and `seen_…` are what was shown.

The verdict is `accepted`; `rejected`, which means none of the classes and has the label `noise`; `relabelled`, to
`unknown` if the proposal is wrong and the answer is not known; `drawn`, for a missed sound; `grouped`, for one named
with its whole cluster; `cleared`, which only withdraws others; or one of PENDING.
"""
PENDING = ("marked", "unsure", "disputed")
"""The verdicts that leave the label open: only a box or a note, doubt, and reviewers who disagree."""
CONTEXT: dict[str, Any] = {"reviewer": "", "note": "", "detection": 0, "song": 0, "chosen_by": "", "follows": ""}
"""Further columns, with their defaults. `detection` is an id in the survey, and `song` that of the card.

`chosen_by` is the queue that showed the card, and `follows` the cluster whose name the label follows.
"""

_NUMBERS = [*BOX_COLUMNS, "probability", *SEEN_COLUMNS]
_FILE = ["relative_file", "file", *Identity._fields]
_STORED = ["uid", "replaces", "decided_at", *DECISION_COLUMNS[1:], *CONTEXT]
_SUBJECT = ["file", *SEEN_COLUMNS, "proposed"]
# Outside a survey, a decision must decode its recording to know the sound. A reviewer should not wait for that.
_MOST_DECODED_BYTES = 32 * 1024**2


def add_decisions(folder: PathLike, decisions: pd.DataFrame) -> list[str]:
    """Store rows of DECISION_COLUMNS and any of CONTEXT, all or none, and give their new `uid`s.

    A column `replaces` has the uids that each row replaces, separated by spaces. Without it, a row replaces
    its reviewer's earlier decisions on the same sound. A column `sound` has the id of the recording that was shown.
    """
    home = Path(folder).resolve()
    rows = decisions.assign(**{name: default for name, default in CONTEXT.items() if name not in decisions})
    if "replaces" not in rows:
        rows = rows.assign(replaces=_own_earlier_uids(home, rows))
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    rows = rows.assign(uid=[uuid.uuid4().hex for _ in range(len(rows))], decided_at=now)
    shown = dict(zip(rows["file"], rows.get("sound", [""] * len(rows)), strict=True))
    files = {file: (_relative(file, home), file, *_identify(file, sound, home)) for file, sound in shown.items()}
    with writing(home) as store:
        stored = ((*files[file], *rest) for file, *rest in rows[["file", *_STORED]].to_numpy(object).tolist())
        insert_rows(store, [*_FILE, *_STORED], stored)
    return rows["uid"].tolist()


def undo_decisions(folder: PathLike, uids: Iterable[str]) -> None:
    """Take decisions back, so that those which they replaced stand again. Doing it twice does no harm."""
    with writing(folder) as store:
        store.executemany("INSERT OR IGNORE INTO undone VALUES (?)", ((uid,) for uid in uids))


def carry_decisions(source: Path, target: Path) -> int:
    """Copy the decisions of one folder into another, and count those that it lacked."""
    theirs = _read_history(source)
    undone = [uid for (uid,) in select(source, "SELECT uid FROM undone")]
    if theirs.empty and not undone:
        return 0
    rows = (
        (_relative(place or file.absolute, target), file.absolute, *file.identity, *rest)
        for place, file, *rest in theirs[["file", "reviewed_file", *_STORED]].to_numpy(object).tolist()
    )
    with writing(target) as store:
        store.executemany("INSERT OR IGNORE INTO undone VALUES (?)", ((uid,) for uid in undone))
        return insert_rows(store, [*_FILE, *_STORED], rows)


def read_decisions(folder: PathLike, *, pending: bool = False, cleared: bool = False) -> pd.DataFrame:
    """Give a row for each sound with a verdict, the latest last. PENDING and cleared ones come only if asked for.

    The columns are `decided_at`, DECISION_COLUMNS, CONTEXT, `sound`, `reviewed_file` and `opinions`, which has the
    `uid`, `reviewer`, `verdict` and `label` of each decision that stands. `file` is where the recording is now.
    Decisions on a recording that other sound has replaced are set aside: they count again if it comes back.
    """
    standing = standing_decisions(Path(folder).resolve())
    standing = standing[(standing["verdict"] != "cleared") | cleared]
    report_set_aside(standing[standing["file"].isna()])
    standing = standing.dropna(subset="file").astype({"file": str})
    opinions = standing[["uid", "reviewer", "verdict", "label"]].itertuples(index=False, name=None)
    standing = standing.assign(opinions=pd.Series([(opinion,) for opinion in opinions], standing.index, object))
    is_shared = standing.duplicated(_SUBJECT, keep=False)
    if is_shared.any():
        joint = [_combined(rows) for _, rows in standing[is_shared].groupby(_SUBJECT, dropna=False, sort=False)]
        standing = pd.concat([standing[~is_shared], *joint] if not is_shared.all() else joint)
    standing = standing[pending | ~standing["verdict"].isin(PENDING)].drop(columns=["uid", "replaces"])
    return standing.sort_values(["decided_at", *_SUBJECT], kind="stable", ignore_index=True)


def identify_decisions(folder: Path, recordings: Mapping[str, Identity]) -> None:
    """Fill in the recording's sound id, as a survey knows it, for the decisions that lack one."""
    rows = select(folder, f"SELECT uid, {', '.join(_FILE)} FROM decisions WHERE sound = ''")
    if not rows:
        return
    listed = FileList(dict.fromkeys(recordings, ""))
    by_bytes = {(known.size, known.fingerprint): known for known in recordings.values() if known.sound}
    learned = {}
    for file in {_reviewed_file(row[1:]) for row in rows}:
        known = recordings.get(listed.find_reviewed(file, folder) or "")
        seen = file.identity.size, file.identity.fingerprint
        if file.identity.fingerprint and not (known and (known.size, known.fingerprint) == seen):
            known = by_bytes.get(seen)
        if known and known != file.identity:
            learned[file] = known
    if learned:
        with writing(folder) as store:
            changes = [(*found, row[0]) for row in rows if (found := learned.get(_reviewed_file(row[1:])))]
            query = f"UPDATE decisions SET ({', '.join(Identity._fields)}) = (?,?,?,?) WHERE uid = ?"
            store.executemany(query, changes)


def report_set_aside(decisions: pd.DataFrame) -> None:
    if len(decisions):
        log.warning(
            "Set aside, and kept: %d review decision(s) on recordings that are forgotten or that other sound has "
            "replaced, such as %s",
            len(decisions),
            decisions["reviewed_file"].iloc[0].absolute,
        )


def is_window(decisions: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which decisions are on a detection without a band. Such a window may hold other classes too."""
    return decisions["seen_low_hz"].isna() & decisions["probability"].notna()


def is_stretch(decisions: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which decisions say whether a class is in a stretch of time for which the model did not name it."""
    return decisions["seen_low_hz"].isna() & (decisions["probability"] == 0)


def _combined(rows: pd.DataFrame) -> pd.DataFrame:
    """Merge the decisions on one sound into one row. A verdict overrides doubt; differing verdicts are a dispute."""
    verdicts = rows[~rows["verdict"].isin([*PENDING, "cleared"])]
    live = rows[rows["verdict"] != "cleared"]
    live = live if len(live) else rows
    joint = (verdicts if len(verdicts) else live).iloc[-1:]
    if verdicts["label"].nunique() > 1:
        joint = joint.assign(verdict="disputed", label=joint["proposed"])
    # A box may have been corrected by someone who gave no verdict.
    return joint.assign(
        **{name: live[name].iloc[-1] for name in BOX_COLUMNS},
        reviewer="; ".join(sorted(set((verdicts if len(verdicts) else rows)["reviewer"]) - {""})),
        note="; ".join(sorted(set(rows["note"]) - {""})),
        opinions=pd.Series([tuple(opinion for (opinion,) in rows["opinions"])], joint.index, object),
    )


def standing_decisions(folder: Path) -> pd.DataFrame:
    """Give a row for each decision that no other replaces. `file` is None where one is set aside."""
    history = _read_history(folder)
    replaced = set(" ".join(history["replaces"]).split())
    return history[~history["uid"].isin(replaced)]


def _own_earlier_uids(folder: Path, decisions: pd.DataFrame) -> list[str]:
    def keys(table: pd.DataFrame) -> Iterable[tuple[Any, ...]]:
        return table[[*_SUBJECT, "reviewer"]].fillna(-1).itertuples(index=False, name=None)

    standing, earlier = standing_decisions(folder), dict[tuple[Any, ...], str]()
    for key, uid in zip(keys(standing), standing["uid"], strict=True):
        earlier[key] = f"{earlier.get(key, '')} {uid}".strip()
    return [earlier.get(key, "") for key in keys(decisions.assign(file=decisions["file"].map(os.path.realpath)))]


def _read_history(folder: Path) -> pd.DataFrame:
    """Read every decision that is not undone, with its `reviewed_file`. `file` is None where it is set aside."""
    columns = ", ".join([*_FILE, *_STORED])
    rows = select(folder, f"SELECT {columns} FROM decisions WHERE uid NOT IN undone ORDER BY decided_at, uid")
    table = pd.DataFrame([row[len(_FILE) :] for row in rows], columns=_STORED)
    types = dict.fromkeys(_STORED, str) | dict.fromkeys(_NUMBERS, float) | {"detection": "int64", "song": "int64"}
    table = table.astype(types)
    files = [_reviewed_file(row) for row in rows]
    survey = survey_files(folder) if rows else None
    places = {file: locate(file, folder, survey) for file in set(files)}
    real = {place: place and os.path.realpath(place) for place in places.values()}
    table.insert(0, "file", pd.Series([real[places[file]] for file in files], dtype=object))
    listed = survey.sounds if survey else {}
    table["sound"] = pd.array([listed.get(places[file] or "", "") or file.identity.sound for file in files], dtype=str)
    return table.assign(reviewed_file=pd.Series(files, dtype=object))


def _identify(file: str, sound: str, folder: Path) -> Identity:
    if sound:
        return file_identity(file, sound)
    if survey := survey_files(folder):
        return file_identity(file, survey.sounds.get(survey.find(file) or "", ""))
    known = file_identity(file)
    return _decoded(file, known) if 0 < known.size <= _MOST_DECODED_BYTES else known


@lru_cache
def _decoded(file: str, known: Identity) -> Identity:
    return known._replace(sound=read_sound(file)[0])


def _reviewed_file(row: tuple[Any, ...]) -> ReviewedFile:
    return ReviewedFile(row[0], row[1], Identity(*row[2 : len(_FILE)]))


def _relative(file: str, folder: Path) -> str:
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return Path(os.path.relpath(file, folder)).as_posix()
    return file
