"""Analysing many recordings into a folder, resumably, on every core or on a cluster."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dunnock.arguments import as_list
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.store.layout import FORMATS, JOURNAL
from dunnock.survey.identity.inputs import find_inputs
from dunnock.survey.workers.pools import Workers

# Nothing here imports a numeric library, so that the workers can start before this process does.
if TYPE_CHECKING:
    from dunnock.model.model import Model
    from dunnock.model.species_filter import Species
    from dunnock.survey.folder import Survey


def analyze(
    model: "Model | PathLike",
    audio: "PathLike | Survey | Iterable[PathLike | Survey]",
    output: PathLike,
    *,
    threshold: float | Mapping[str, float] | None = None,
    thresholds: PathLike | None = None,
    keep_unknown: bool | None = None,
    songs: bool = False,
    formats: str | Sequence[str] = (),
    channel: int | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
    lat: float | None = None,
    lon: float | None = None,
    week: int | None = None,
    species: "Species | None" = None,
    also: "Species | None" = None,
    quick: bool | None = None,
    descriptions: bool | None = None,
    language: str | None = None,
    forget: PathLike | Iterable[PathLike] = (),
    reset: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = 120.0,
) -> "Survey":
    """Name every syllable in many recordings, and write the tables into a folder.

    The same call continues an interrupted run, and takes in new and changed files. With other options for the tables,
    it only rewrites them. The options from `threshold` to `descriptions` hold for later calls until they are changed.

    Args:
        model: A model, the path of its file, or a ready-made model's name. A folder holds the results of one model.
        audio: Recordings, or folders to search for them. Another survey's folder stands for its recordings: its kept
            descriptions are scored if they suit the model, and its settings and review decisions are carried over.
        output: The folder for the results.
        threshold: The least probability that names a syllable, for all classes or for some by name. Default: the
            model's.
        thresholds: A table of `label,threshold`, as `dunnock review` writes it. It overrides `threshold` for its
            classes.
        keep_unknown: Also list the sounds that are not named, as `unknown`.
        songs: Also write songs.csv, with syllables joined.
        formats: Also write these: "parquet", "raven", "audacity", "textgrid" or "birdnet".
        channel: Use only this channel, counted from 1. Default: all.
        timezone: The zone of clock times that state none, such as "Europe/London" or "+02:00".
        deployments: A table of `folder,site,latitude,longitude,timezone`.
        lat: Limit a ready-made model to the species likely there. Default: the deployment's or the recording's
            position.
        lon: The longitude that goes with it; west is negative.
        week: Limit it to the species likely in this week too, from 1 to 48. Default: each recording's own.
        species: Limit it to these instead: names, or a file with one on each line.
        also: Species to keep beside the likely ones.
        quick: Take one look at each of a backbone's windows, and not two.
        descriptions: Keep each sound's description, for another model or a search. Default: true.
        language: The language of the common names in messages, such as "de".
        forget: Recordings or folders to take out of the survey, whether or not they still exist.
        reset: Forget the options of earlier calls.
        workers: How many processes. Default: one for each core, or fewer for a small job or little memory.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
        timeout_s: How long a worker may spend on one minute of sound before it counts as hung.

    Returns:
        The results. Files that failed or were partly read are logged, and listed in its `problems`.

    Example:
        >>> survey = dunnock.analyze("birds.dunnock", "recordings/", "results", timezone="Europe/Berlin")
        >>> survey.detections()["label"].value_counts()
        >>> dunnock.analyze("better.dunnock", "results", "next")
    """
    started = time.monotonic()
    extras = {name.lower() for name in as_list(formats)}
    _check_options(extras, channel, workers, scheduler, timeout_s)
    extras = extras - {"csv"} | ({"songs"} if songs else set())
    folder = Path(output).resolve()
    inputs, surveys = find_inputs(audio, folder)
    with closing(Workers(workers, scheduler, timeout_s, folder)) as pools:
        if not (surveys or (folder / JOURNAL).exists()):  # Then every input is still to be analysed.
            pools.start_early(inputs.values())
        from dunnock.survey.running.steps import run_steps

        return run_steps(
            model,
            inputs,
            surveys,
            Path(output),
            pools,
            started=started,
            extras=extras,
            channel=channel,
            reset=reset,
            filter_options=(lat, lon, week, species, also),
            quick=quick,
            language=language,
            forget=[Path(path) for path in as_list(forget)],
            threshold=threshold,
            thresholds=thresholds,
            keep_unknown=keep_unknown,
            timezone=timezone,
            deployments=deployments,
            descriptions=descriptions,
        )


def _check_options(
    formats: set[str], channel: int | None, workers: int | None, scheduler: str | None, timeout_s: float
) -> None:
    if foreign := sorted(formats - set(FORMATS)):
        raise UsageError(f"expected a format among {', '.join(FORMATS)}, got {foreign[0]!r}")
    for name, count in (("channel", channel), ("workers", workers)):
        if count is not None and count < 1:
            raise UsageError(f"expected {name} to be 1 or more, got {count}")
    if workers and scheduler:
        raise UsageError("give --workers for this machine or --scheduler for a cluster, not both")
    if not 0 < timeout_s <= 86_400:
        raise UsageError(f"expected a timeout above 0 s and up to a day, got {timeout_s}")
