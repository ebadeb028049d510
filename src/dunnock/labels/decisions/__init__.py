"""What a reviewer decided, in FOLDER/decisions.sqlite.

A decision is about a sound, known by its recording's content and its box, so it outlives the table that prompted it
and the recording's path.
"""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Ints, ragged_ranges
from dunnock.audio.identity import Identity, file_identity, holds, read_sound
from dunnock.files import PathLike
from dunnock.labels.decisions.recordings import FileList, ReviewedFile, locate, survey_files
from dunnock.labels.decisions.store import insert_rows, last_action, read_rows, writing
from dunnock.labels.events import EVENT_COLUMNS

log = logging.getLogger(__name__)

SEEN_COLUMNS = [f"seen_{column}" for column in BOX_COLUMNS]
DECISION_COLUMNS = [*EVENT_COLUMNS, "verdict", "proposed", "probability", *SEEN_COLUMNS]
"""`label` and the box are what the reviewer says is there. `proposed` and `probability` are what the table said.

`file` and the box as first seen identify the sound. The verdict is `accepted`; `rejected`, which means none of the
classes and has the label `noise`; `relabelled`, to `unknown` if the proposal is wrong and the answer is not known;
`drawn`, for a missed sound; `grouped`, for one named with its whole cluster; or `cleared`, which withdraws the
earlier decisions about the sound.
"""
CONTEXT_COLUMNS = ["chosen_by", "follows"]
"""Text that is "" unless given: the queue that showed the card, and the cluster whose name the label follows."""

_NUMBERS = [*BOX_COLUMNS, "probability", *SEEN_COLUMNS]
_FILE = ["relative_file", "file", *Identity._fields]
_DECISION = ["action", "decided_at", *DECISION_COLUMNS[1:], *CONTEXT_COLUMNS]
# Outside a survey, a decision must decode its recording to know the sound. A reviewer should not wait for that.
_MOST_DECODED_BYTES = 32 * 1024**2


def add_decisions(folder: PathLike, decisions: pd.DataFrame) -> int:
    """Store rows of DECISION_COLUMNS and any CONTEXT_COLUMNS as one action, all or none, and return its number."""
    home = Path(folder).resolve()
    survey = survey_files(home)
    files = {file: (_relative(file, home), file, *_identify(file, survey)) for file in decisions["file"].unique()}
    rows = decisions[DECISION_COLUMNS].assign(**{name: decisions.get(name, "") for name in CONTEXT_COLUMNS})
    now = datetime.now(UTC).isoformat(timespec="seconds")
    with writing(folder) as store:
        action = last_action(store) + 1
        stored = ((*files[file], action, now, *rest) for file, *rest in rows.to_numpy(object).tolist())
        insert_rows(store, [*_FILE, *_DECISION], stored)
    return action


def remove_action(folder: PathLike, action: int) -> None:
    """Undo one action; earlier decisions about the same sounds stand again."""
    with writing(folder) as store:
        store.execute("DELETE FROM decisions WHERE action = ?", (action,))


def read_decisions(folder: PathLike, *, cleared: bool = False) -> pd.DataFrame:
    """The decision that stands for each reviewed sound, with the withdrawn ones if `cleared`.

    The columns are `action`, `decided_at`, DECISION_COLUMNS, CONTEXT_COLUMNS and `sound`, which is the recording's id
    or "". `file` is where the recording is now. Decisions on one that other sound has replaced are set aside: they
    stay in the folder, and count again if it comes back.
    """
    return _standing(folder, cleared=cleared).drop(columns="reviewed_file")


def identify_decisions(folder: Path, recordings: Mapping[str, Identity]) -> None:
    """Tell the decisions that do not know their recording's sound, as none in format 1 does, what a survey knows."""
    unsure = {file for file in map(_reviewed_file, read_rows(folder, _FILE)) if not file.identity.sound}
    if not unsure:
        return
    listed = FileList(dict.fromkeys(recordings, ""))
    by_bytes = {(known.size, known.fingerprint): known for known in recordings.values() if known.sound}
    learned = {}
    for file in unsure:
        known = recordings.get(listed.find_reviewed(file, folder) or "")
        seen = file.identity.size, file.identity.fingerprint
        if file.identity.fingerprint and not (known and (known.size, known.fingerprint) == seen):
            known = by_bytes.get(seen)
        if known and known != file.identity:
            learned[file] = known
    if learned:
        with writing(folder) as store:
            rows = store.execute(f"SELECT rowid, {', '.join(_FILE)} FROM decisions").fetchall()
            changes = [(*found, row[0]) for row in rows if (found := learned.get(_reviewed_file(row[1:])))]
            store.executemany(
                f"UPDATE decisions SET ({', '.join(Identity._fields)}) = (?,?,?,?) WHERE rowid = ?", changes
            )


def carry_decisions(source: Path, target: Path) -> int:
    """Add to one folder the decisions of another, but for those that it has or has overruled. Returns how many."""
    theirs, ours = _read_history(source), _read_history(target)
    if theirs.empty:
        return 0
    # The absolute path and the time that a decision stores never change, so it is known by them and its box.
    both = pd.concat([ours, theirs] if len(ours) else [theirs], ignore_index=True)
    sounds = _sound_numbers(both.assign(file=[file.absolute for file in both["reviewed_file"]]))
    keys = list(zip(sounds.tolist(), both["decided_at"].tolist(), strict=True))
    held, latest = Counter(keys[: len(ours)]), dict(sorted(keys[: len(ours)]))
    new = []
    for (sound, time), place, file, row in zip(
        keys[len(ours) :], theirs["file"], theirs["reviewed_file"], theirs[_DECISION].to_numpy(object), strict=True
    ):
        held[sound, time] -= 1
        if held[sound, time] < 0 and time >= latest.get(sound, ""):
            new.append(((_relative(place or file.absolute, target), file.absolute, *file.identity), row))
    with writing(target) as store:
        last = last_action(store)
        insert_rows(store, [*_FILE, *_DECISION], ((*file, last + action, *rest) for file, (action, *rest) in new))
    return len(new)


def match_decisions(table: pd.DataFrame, decisions: pd.DataFrame) -> Ints:
    """For each row of a table with absolute `file` and BOX_COLUMNS, the position of its decision, or −1.

    Another model draws other boxes, so a decision goes to the one row that fits it best, among those that share
    at least half of their joint time with it and half of the narrower band. Of rows with one box, it goes to that with
    the `label` that was proposed, and a decision on a window without a band goes to no other.
    """
    matched = np.full(len(table), -1)
    if table.empty or decisions.empty:
        return matched
    files = pd.Index(decisions["file"].unique())
    which, names = pd.factorize(table["file"])
    codes = files.get_indexer(pd.Index([os.path.realpath(name) for name in names.tolist()]))[which]
    rows = np.flatnonzero(codes >= 0)
    boxes = table[BOX_COLUMNS].to_numpy(np.float64)
    # Complex numbers sort by their real part first: by recording, then by time.
    places = codes[rows] + 1j * boxes[rows, 0]
    order = np.argsort(places, kind="stable")
    rows, places = rows[order], places[order]

    owner = np.tile(np.arange(len(decisions)), 2)
    wanted = np.vstack([decisions[columns].to_numpy(np.float64) for columns in (SEEN_COLUMNS, BOX_COLUMNS)])
    place = files.get_indexer(pd.Index(decisions["file"]))[owner] + 1j * wanted[:, 0]
    reach = 1j * (wanted[:, 1] - wanted[:, 0] + 1e-3)
    first = np.searchsorted(places, place - reach)
    counts = np.searchsorted(places, place + reach) - first
    pair = np.repeat(np.arange(len(wanted)), counts)
    row = rows[ragged_ranges(first, counts)]

    # A box without a band covers every frequency, and an instant gets a little width.
    whole_band, padding = np.array([0, 0, 0, 1e6]), np.array([0, 1e-3, 0, 1])
    a, b = (np.where(np.isnan(side), whole_band, side) + padding for side in (boxes[row], wanted[pair]))
    shared = np.minimum(a[:, 1::2], b[:, 1::2]) - np.maximum(a[:, ::2], b[:, ::2])
    fit = shared / (np.maximum(a[:, 1::2], b[:, 1::2]) - np.minimum(a[:, ::2], b[:, ::2]))
    close = (fit[:, 0] >= 0.5) & (shared[:, 1] >= 0.5 * np.minimum(a[:, 3] - a[:, 2], b[:, 3] - b[:, 2]))
    pairs = pd.DataFrame({"row": row, "decision": owner[pair], "fit": fit.prod(axis=1), "as_proposed": True})
    if "label" in table:
        proposed = decisions["proposed"].to_numpy(object)[owner[pair]]
        pairs["as_proposed"] = table["label"].iloc[row].to_numpy(object) == proposed
        close &= pairs["as_proposed"].to_numpy() | ~_is_window(decisions).to_numpy()[owner[pair]]
    best = (
        pairs[close]
        .sort_values(["fit", "as_proposed", "decision"], kind="stable")
        .drop_duplicates("decision", keep="last")
    )
    best = best.drop_duplicates("row", keep="last")
    matched[best["row"]] = best["decision"]
    return matched


def reviewed_examples(folder: PathLike, manifest: pd.DataFrame | None = None) -> pd.DataFrame:
    """EVENT_COLUMNS to train on: each reviewed sound under the reviewer's label, rejections as `noise`.

    A survey's unreviewed detections are guesses and are left out, so its rows have `spot_check` set: their recordings
    are never fully annotated. They also say what was `proposed`.

    The rows of `manifest`, such as a cluster folder's own labels, are kept with their other
    columns, and corrected where they were reviewed.
    """
    decisions = _standing(folder)
    if manifest is None:
        examples = _audible(decisions, Path(folder).resolve())[[*EVENT_COLUMNS, "proposed"]].sort_values(
            ["file", "start_s"], kind="stable"
        )
        return examples.reset_index(drop=True).assign(spot_check=True)
    matched = match_decisions(manifest, decisions)
    corrected = manifest.reset_index(drop=True)
    for column in [*BOX_COLUMNS, "label"]:
        corrected.loc[matched >= 0, column] = decisions[column].to_numpy()[matched[matched >= 0]]
    added = decisions.drop(index=matched[matched >= 0].tolist())[EVENT_COLUMNS]
    if added.empty:  # pandas 2 warns of empty parts.
        return corrected
    of_recording = corrected.drop_duplicates("file").filter(["file", "group", "fold"])
    return pd.concat([corrected, added.merge(of_recording, on="file", how="left")], ignore_index=True)


def _standing(folder: PathLike, *, cleared: bool = False) -> pd.DataFrame:
    history = _read_history(folder)
    set_aside = history["file"].isna()
    # Those set aside need only be told apart, to be counted.
    names = [place or repr(file) for place, file in zip(history["file"], history["reviewed_file"], strict=True)]
    history["file"] = pd.array(names, dtype=str)
    stands = ~pd.Series(_sound_numbers(history)).duplicated(keep="last") & (cleared or history["verdict"] != "cleared")
    _report_set_aside(history[stands & set_aside])
    return history[stands & ~set_aside].reset_index(drop=True)


def _report_set_aside(decisions: pd.DataFrame) -> None:
    if len(decisions):
        log.warning(
            "Set aside, and kept: %d review decision(s) on recordings that other sound has replaced, such as %s",
            len(decisions),
            decisions["reviewed_file"].iloc[0].absolute,
        )


def _sound_numbers(history: pd.DataFrame) -> Ints:
    """The same for decisions about the same sound. A window is a sound of its own for each class proposed in it."""
    proposed = history["proposed"].where(_is_window(history), "")
    return history.groupby(["file", *SEEN_COLUMNS, proposed], dropna=False, sort=False).ngroup().to_numpy()


def _is_window(decisions: pd.DataFrame) -> "pd.Series[bool]":
    """A model's detection without a band names a class in a stretch of time, which may hold other classes too."""
    return decisions["seen_low_hz"].isna() & decisions["probability"].notna()


def _read_history(folder: PathLike) -> pd.DataFrame:
    """Every decision, with its `reviewed_file`. `file` is missing where it is set aside."""
    home, rows = Path(folder).resolve(), read_rows(folder, [*_FILE, *_DECISION])
    table = pd.DataFrame([row[len(_FILE) :] for row in rows], columns=_DECISION)
    table = table.astype(dict.fromkeys(_DECISION, str) | dict.fromkeys(_NUMBERS, float) | {"action": int})
    files = [_reviewed_file(row) for row in rows]
    survey = survey_files(home) if rows else None
    places = {file: locate(file, home, survey) for file in set(files)}
    real = {place: place and os.path.realpath(place) for place in places.values()}
    table.insert(2, "file", pd.Series([real[places[file]] for file in files], dtype=object))
    listed = survey.sounds if survey else {}
    table["sound"] = pd.array([file.identity.sound or listed.get(places[file] or "", "") for file in files], dtype=str)
    return table.assign(reviewed_file=pd.Series(files, dtype=object))


def _audible(decisions: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Those whose files still hold what was reviewed. A survey's tables can be out of date, or have moved alone."""

    def file_now(listed: str, file: ReviewedFile) -> str | None:
        present = list(filter(os.path.exists, dict.fromkeys([listed, *file.paths(folder)])))
        return (
            next((os.path.realpath(path) for path in present if holds(path, file.identity)), None)
            if present
            else listed
        )

    pairs = list(zip(decisions["file"], decisions["reviewed_file"], strict=True))
    found = {pair: file_now(*pair) for pair in set(pairs)}
    is_replaced = np.array([found[pair] is None for pair in pairs], bool)
    _report_set_aside(decisions[is_replaced])
    files = pd.array([found[pair] for pair in pairs if found[pair]], dtype=str)
    return decisions[~is_replaced].assign(file=files).reset_index(drop=True)


def _identify(file: str, survey: FileList | None) -> Identity:
    if survey:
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
