"""Excerpts of a survey's songs, as evidence to hand over or to listen to elsewhere."""

import csv
import logging
import shutil
import tempfile
import wave
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import Floats
from dunnock.audio.excerpts import read_excerpts
from dunnock.audio.reader import FileStatus
from dunnock.audio.recording import Recording
from dunnock.backbones.languages import names_in_language
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike, check_writable
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.formats import MANIFEST
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.text import unguard_formulas
from dunnock.progress import track
from dunnock.survey.folder import Survey
from dunnock.survey.summary.choice import SongChoice, SpeechFilter
from dunnock.survey.summary.file_names import file_names
from dunnock.survey.summary.songs import Songs, clock_time, confidence_rank, described, song_batches
from dunnock.taxa.labels import common_name, split_label

log = logging.getLogger(__name__)

Pick = Literal["best", "confirmed", "random"]
LONGEST_S = 60.0
"""Of a song that goes on, and of the context on each side."""
_COLUMNS = [*EVENT_COLUMNS, "probability", "state", "site", "time", "source", "source_start_s", "source_end_s"]


def clips(
    folder: PathLike,
    output: PathLike,
    *,
    pick: Pick = "best",
    count: int = 5,
    context_s: float = 1.0,
    label: str | Iterable[str] = (),
    site: str | Iterable[str] = (),
    seed: int = 0,
    language: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write songs of each species at each site as WAV files, with the samples, rate and channels of their recordings.

    A song whose clip may hold speech is passed over, and the next takes its place.

    Args:
        folder: A folder made by `analyze`. Its review decisions are applied.
        output: A new or empty folder. It gets a folder for each class, and labels.csv.
        pick: "best" takes confirmed songs and then the most probable, "confirmed" only confirmed ones, and "random"
            a fair sample.
        count: How many songs of each species at each site, at most.
        context_s: How much sound to keep before and after each song.
        label: Only these species, each by its label or its common or scientific name.
        site: Only these sites.
        seed: The same seed gives the same random sample.
        language: The language of the column `common_name`, such as "de". `label` may be in it too.
        overwrite: Replace the clips that an earlier call wrote into `output`.

    Returns:
        The rows of labels.csv. `attrs["problems"]` lists the recordings that could not be read.

    Example:
        >>> dunnock.clips("results", "evidence", pick="confirmed", count=3)
    """
    if pick not in get_args(Pick):
        raise UsageError(f"expected pick to be one of {', '.join(get_args(Pick))}; got {pick!r}")
    if count < 1 or not 0 <= context_s <= LONGEST_S:
        raise UsageError(f"expected a count of 1 or more and 0 to {LONGEST_S:g} s of context; got {count}, {context_s}")
    survey, home = Survey(folder), Path(output).resolve()
    earlier = _earlier_clips(home, overwrite)
    with names_in_language(language):
        candidates = _narrowed(_choose(survey, pick, count, seed), survey, as_list(label), as_list(site))
        songs = _without_speech(candidates, survey, count, context_s)
        songs = songs.assign(common_name=songs["label"].map(common_name))
    if songs.empty:
        kind = "confirmed songs" if pick == "confirmed" else "songs"
        log.warning("There are no %s to write%s", kind, " without speech" * bool(len(candidates.table)))
        table = pd.DataFrame(columns=_COLUMNS)
        table.attrs["problems"] = []
        return table
    plan = _plan(songs, survey)
    home.mkdir(parents=True, exist_ok=True)
    # Earlier clips stay until the new ones are all there.
    with tempfile.TemporaryDirectory(prefix=".", dir=home) as scratch:
        table, problems = _cut_all(plan, Path(scratch))
        if table.empty or (problems and earlier):
            raise AudioError(f"{len(problems)} recording(s) cannot be read, so no clips were written or replaced")
        for path in earlier:
            path.rmdir() if path.is_dir() else path.unlink()
        for path in Path(scratch).iterdir():
            shutil.move(path, home)
    table["file"] = [str(home / name) for name in table["file"]]
    write_csv(table, home / MANIFEST)
    table.attrs["problems"] = problems
    return table


def _earlier_clips(home: Path, overwrite: bool) -> list[Path]:
    """List the earlier clips to delete, files before their folders. Raise if the folder holds anything else."""
    if not (home / MANIFEST).is_file():
        check_writable(home / MANIFEST, overwrite=False)
    there = [path for path in home.rglob("*") if path.relative_to(home).parts[0][0] != "."]
    own = set()
    if (home / MANIFEST).is_file():
        with (home / MANIFEST).open(encoding="utf-8", errors="replace", newline="") as file:
            names = [row["file"] for row in csv.DictReader(file) if row.keys() >= set(_COLUMNS)]
        paths = [home / name for name in unguard_formulas(pd.Series(names, dtype=str))]
        own = {home / MANIFEST, *paths, *(path.parent for path in paths)} if paths else set()
    if foreign := [path for path in there if path not in own and path.name != ".DS_Store"]:
        raise UsageError(f"{home} holds {foreign[0].name}, which is not an earlier clip; give a new or empty folder")
    if own and not overwrite:
        raise UsageError(f"{home} holds earlier clips; choose another folder, or replace them with --force")
    return sorted(there, reverse=True)


def _choose(survey: Survey, pick: Pick, count: int, seed: int) -> Songs:
    rng = np.random.default_rng(seed)

    def score(songs: pd.DataFrame) -> "pd.Series[float]":
        if pick == "random":
            return pd.Series(rng.random(len(songs)), songs.index)
        return confidence_rank(songs).where((songs["confirmed"] > 0) | (pick == "best"))

    choice = SongChoice(score, count)
    for batch in song_batches(survey):
        choice.add(batch)
    return choice.songs


def _narrowed(songs: Songs, survey: Survey, labels: list[str], sites: list[str]) -> Songs:
    table = songs.table
    if unknown := sorted(set(sites) - set(survey.files["site"])):
        raise UsageError(f"there is no site {unknown[0]!r}; expected one of {', '.join(survey.files['site'].unique())}")
    wanted = set()
    for name in labels:
        known = {*survey.classes, *table["label"]}
        named = {name} & known or {each for each in known if name.casefold() in _names(each)}
        if not named:
            raise UsageError(f"there is no species {name!r} in this survey; `dunnock summarize` lists them")
        wanted |= named
    kept = (table["label"].isin(wanted) | (not labels)) & (table["site"].isin(sites) | (not sites))
    return songs._replace(table=table[kept].sort_values(["label", "site"], kind="stable").reset_index(drop=True))


def _names(label: str) -> set[str]:
    return {name.casefold() for name in (label, common_name(label), *split_label(label))}


def _without_speech(candidates: Songs, survey: Survey, count: int, context_s: float) -> pd.DataFrame:
    songs, speech = candidates.cut_to(LONGEST_S).table, SpeechFilter(survey)
    songs = songs.assign(first_s=(songs["start_s"] - context_s).clip(lower=0), last_s=songs["end_s"] + context_s)
    clear = speech.first_clear(songs, ["label", "site"], count)
    speech.log_withheld()
    for label, site in sorted(_records_of(songs) - _records_of(clear)):
        log.warning("%s at %s has no clip, since its best songs may all hold speech", common_name(label), site)
    return clear


def _records_of(songs: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(songs["label"], songs["site"], strict=True))


def _plan(songs: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Give a row for each clip, with its name in `file`. The song's times are still those in `source`."""
    plan, channel = described(songs, survey.files), survey.about.get("channel")
    plan = plan.assign(source=plan["file"], source_start_s=plan["first_s"], source_end_s=plan["last_s"])
    stems = pd.Series([_stem(clip, survey.files) for clip in plan.to_dict("records")], plan.index)
    labels = plan["label"].unique()
    folders = plan["label"].map(dict(zip(labels, file_names(labels), strict=True)))
    plan["file"] = folders + "/" + stems.groupby(folders).transform(file_names) + ".wav"
    plan = plan.filter([*_COLUMNS, "common_name", "sequence", "problem"])
    # `evaluate` keeps a group on one side of a split, and clips of one recording share its background.
    plan["group"] = plan["source"]
    return plan if channel is None else plan.assign(channel=channel)


def _stem(clip: dict[Any, Any], files: pd.DataFrame) -> str:
    """Name a clip by its site and the clock time of its start, or else by its recording and the offset in that."""
    row, start_s = clip["row"], clip["source_start_s"]
    if time := clock_time(files["time"].iloc[row], files["timezone"].iloc[row], start_s):
        return f"{clip['site']}_{datetime.fromisoformat(time):%Y%m%d_%H%M%S}"
    return f"{clip['site']}_{Path(clip['source']).stem}_{start_s:.0f}s"


def _cut_all(plan: pd.DataFrame, folder: Path) -> tuple[pd.DataFrame, list[FileStatus]]:
    """Write the clips and give their rows, with each song's times now those in its clip."""
    rows: dict[int, dict[Any, Any]] = {}
    problems = []
    clips_of: dict[str, dict[Any, dict[Any, Any]]] = {}
    for place, clip in plan.sort_values("source_start_s").to_dict("index").items():
        clips_of.setdefault(clip["source"], {})[place] = clip
    for source, own in track(clips_of.items(), "Cutting", total=len(clips_of)):
        try:
            # What could not be checked for speech is not written, even if it can be read by now.
            if problem := max(clip["problem"] for clip in own.values()):
                raise AudioError(f"{source}: {problem}")
            rows.update(zip(own, _cut(source, own.values(), folder), strict=True))
        except AudioError as error:
            log.warning("%s", error)
            problems.append(FileStatus(source, 0.0, "failed", str(error)))
    return pd.DataFrame([rows[place] for place in sorted(rows)]).drop(columns="problem", errors="ignore"), problems


def _cut(source: str, clips: Collection[dict[Any, Any]], folder: Path) -> Iterator[dict[Any, Any]]:
    """Write the clips of one recording, which are in order of time. Their places in it become exact to the sample."""
    with Recording(source) as recording:
        excerpts = read_excerpts(recording, ((clip["source_start_s"], clip["source_end_s"]) for clip in clips))
        for clip, (first, samples) in zip(clips, excerpts, strict=True):
            first_s, last_s = first / recording.rate, (first + samples.shape[1]) / recording.rate
            if not samples.size:
                raise AudioError(f"{source}: it has no sound at {first_s:.1f} s")
            (folder / clip["file"]).parent.mkdir(exist_ok=True)
            _write_exactly(folder / clip["file"], samples.T, recording.rate)
            song = {"start_s": max(clip["start_s"] - first_s, 0.0), "end_s": min(clip["end_s"], last_s) - first_s}
            yield clip | song | {"source_start_s": first_s, "source_end_s": last_s}


def _write_exactly(path: Path, samples: Floats, rate: int) -> None:
    """Write samples (n, channels) as the smallest of 16-bit, 24-bit and float WAV that changes none of them."""
    for width in (2, 3):
        full_scale = 2 ** (8 * width - 1)
        whole = np.clip(samples * full_scale, -full_scale, full_scale - 1).astype("<i4", order="C")
        if np.array_equal(whole, samples * full_scale):
            with wave.open(str(path), "wb") as file:
                file.setparams((samples.shape[1], width, rate, len(samples), "NONE", ""))
                file.writeframes(whole.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
            return
    from scipy.io import wavfile  # It takes longer to load than most clips take to write.

    wavfile.write(path, rate, np.ascontiguousarray(samples))
