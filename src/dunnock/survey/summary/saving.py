"""`summarize`, and the files of a survey's `summary` folder."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from dunnock.backbones.languages import names_in_language
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.store.journal import open_journal, read_journal
from dunnock.store.layout import SUMMARIES
from dunnock.survey.exports import write_raven_songs
from dunnock.survey.folder import Survey
from dunnock.survey.outputs import Outputs
from dunnock.survey.reviewed import disagreements, unsought_species
from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.darwin_core import write_darwin_core
from dunnock.survey.summary.evidence import STRONG, WEAK, is_strong
from dunnock.survey.summary.occupancy import Occupancy
from dunnock.survey.summary.positions import Secrecy, placed_files
from dunnock.survey.summary.songs import CONFIRMED, described, song_batches
from dunnock.taxa.checklists import both_names
from dunnock.taxa.kinds import is_species
from dunnock.taxa.labels import common_name, split_label

log = logging.getLogger(__name__)

RECORDS = "summary/records.csv"
SPECIES = "summary/species.csv"
BOUTS = "summary/bouts.csv"
DISAGREEMENTS = "summary/disagreements.csv"
RAVEN = "summary/songs.selections.txt"
DARWIN_CORE = "summary/darwin-core.zip"
OCCUPANCY = "summary/occupancy"
_SETTINGS = f"{OCCUPANCY}/settings.json"
_RECORD_COLUMNS = [
    *("site", "time", "latitude", "longitude", "scientific_name", "common_name", "probability", "state", "grade"),
    *("reviewer", *EVENT_COLUMNS, "syllables", "id"),
]
_SAVED_OPTIONS = "summary"
"""In the journal: by name, the options that RECORDS, OCCUPANCY and DARWIN_CORE were last asked for with."""


@dataclass(frozen=True)
class Options:
    """The options of `summarize`."""

    gap_s: float | None = None
    occasion: int | None = None
    confirmed: bool = False
    nights: bool = False
    raven: bool = False
    darwin_core: bool = False
    blur_km: float | None = None
    positions: bool = True
    language: str | None = None

    @property
    def secrecy(self) -> Secrecy:
        return Secrecy(self.blur_km, self.positions)

    def given(self) -> dict[str, Any]:
        """Give the options that differ from the defaults, as JSON can hold them."""
        changed = {name: value for name, value in asdict(self).items() if value != getattr(Options, name)}
        return {name: np.asarray(value).item() for name, value in changed.items()}


class Summary(Counts):
    """A survey's tables of songs after review. It takes the options of `summarize`."""

    def __init__(self, survey: Survey, **options: Any) -> None:
        self.options = Options(**options)
        occasion, self._secrecy = self.options.occasion, self.options.secrecy
        if occasion is not None and not (isinstance(occasion, Integral) and occasion >= 1):
            raise UsageError(f"expected an occasion of 1 or more whole days, got {occasion!r}")
        songs = song_batches(survey, self.options.gap_s, every_state=True)
        super().__init__(survey, songs, nights=self.options.nights)

    @classmethod
    def as_last_saved(cls, survey: Survey) -> Self:
        """Count with the options of the tables that were last saved, so that a new analysis keeps their meaning."""
        options = _saved_options(survey).get(RECORDS, {})
        is_timed = bool((survey.files["time"] != "").any())
        kept = {"occasion": None, "darwin_core": False, "raven": False, "nights": is_timed and "nights" in options}
        return cls(survey, **options | kept)

    def species_list(self) -> pd.DataFrame:
        """Give the rows of species.csv, which the command prints."""
        species, language = self.species(confirmed=self.options.confirmed), self.options.language
        with names_in_language(language):
            return species.assign(common_name=species["label"].map(common_name)) if language else species

    def records(self) -> pd.DataFrame:
        """Give the rows of records.csv: each song of a species, after review, by day or night."""
        batches = list(self.record_batches())
        return pd.concat([batch for batch in batches if len(batch)] or batches[:1], ignore_index=True)

    def record_batches(self) -> Iterator[pd.DataFrame]:
        """Yield `records` in batches of modest size."""
        files, channel = self._secrecy.applied(placed_files(self.survey)), self.survey.about.get("channel")
        for batch in song_batches(self.survey, self.options.gap_s):
            songs = described(batch.table[batch.table["label"].map(is_species).astype(bool)], files)
            with names_in_language(self.options.language):
                common = {label: _common_name(label, self.options.language) for label in songs["label"].unique()}
            unchecked = np.where(is_strong(self.survey, songs["label"], songs["probability"]), STRONG, WEAK)
            songs = songs.assign(
                scientific_name=songs["label"].map({label: both_names(label)[0] for label in common}),
                common_name=songs["label"].map(common),
                grade=np.where(songs["state"] == CONFIRMED, CONFIRMED, unchecked),
                # In letters too, since a spreadsheet would round so long a number.
                id=[f"s{number:016x}" for number in songs["id"].tolist()],
                **{name: files[name].to_numpy()[songs["row"].to_numpy()] for name in ("latitude", "longitude")},
            )[_RECORD_COLUMNS]
            yield songs if channel is None else songs.assign(channel=channel)

    def occupancy(self) -> Occupancy:
        """Give the matrices for an occupancy model, by day unless `occasion` was given."""
        return _occupancy(self, self.options)

    def song_batches(self) -> Iterator[pd.DataFrame]:
        """Yield every song: `file,start_s,end_s,low_hz,high_hz,label,probability,syllables,site,time,state`.

        A bout also has its `sequence`.
        """
        columns = [*EVENT_COLUMNS, "probability", "syllables", "site", "time", "state", "sequence"]
        channel = self.survey.about.get("channel")
        for batch in song_batches(self.survey, self.options.gap_s):
            songs = described(batch.table, self.survey.files).filter(columns)
            yield songs if channel is None else songs.assign(channel=channel)

    def save(self) -> None:
        """Write the tables into the survey's `summary` folder."""
        warn_if_revealed(self.survey, self._secrecy, RECORDS)
        with open_journal(self.survey.folder) as journal:
            outputs = Outputs(journal)
            options = self.options
            extras = {RAVEN: options.raven, DARWIN_CORE: options.darwin_core}
            outputs.check([*SUMMARIES.values(), SPECIES, RECORDS, *filter(extras.__getitem__, extras)])
            written = {RECORDS: options, **write_summary(self, outputs)}
            journal.set(_SAVED_OPTIONS, {name: each.given() for name, each in written.items()})
        if unsought := unsought_species(self.survey):
            log.warning(
                "Confirmed, but not yet looked for in the other recordings of their sites: %s. "
                "Run `dunnock analyze` again",
                ", ".join(map(common_name, unsought)),
            )
        if self.nights:
            self._warn_of_nights()
        elif self.untimed:
            log.warning("Recordings with no clock time count in the totals by site alone: %d", self.untimed)

    def _warn_of_nights(self) -> None:
        if self.left_out:
            log.warning("Songs by day or with no clock time are only in %s: %d", RECORDS, self.left_out)
        if unplaced := sorted(set(self.files["site"][self.files["latitude"].isna() & (self.files["time"] != "")])):
            log.warning("With no position, the night is taken as 18:00 to 06:00 at %s", ", ".join(unplaced))


def summarize(
    folder: PathLike,
    *,
    gap_s: float | None = None,
    occasion: int | None = None,
    confirmed: bool = False,
    nights: bool = False,
    raven: bool = False,
    darwin_core: bool = False,
    blur_km: float | None = None,
    positions: bool = True,
    language: str | None = None,
) -> Summary:
    """Count a survey's songs after its review. Nothing is written until `save` is called on the result.

    Args:
        folder: A folder that `analyze` wrote.
        gap_s: A longer pause starts a new song; 1 s by default.
        occasion: Also save matrices for occupancy models, with a column for each run of this many days.
        confirmed: In those matrices and in `species_list`, count only what a reviewer confirmed.
        nights: Let days and occasions run from noon to noon, and count only songs and sound from sunset to sunrise.
        raven: Also save every song in one Raven selection table.
        darwin_core: Also save the recordings and the confirmed songs as a Darwin Core Archive.
        blur_km: Give each position as the middle of a square this wide.
        positions: If False, give no positions.
        language: The language of the common names, such as "de". It adds `common_name` to `species_list`.

    Example:
        >>> summary = dunnock.summarize("results", occasion=7)
        >>> summary.species_list()
        >>> summary.records()
        >>> summary.save()
    """
    options = Options(gap_s, occasion, confirmed, nights, raven, darwin_core, blur_km, positions, language)
    return Summary(Survey(folder), **asdict(options))


def write_summary(summary: Summary, outputs: Outputs, *, raven: bool = False) -> dict[str, Options]:
    """Write the tables, and give the options of the matrices and of the archive, if those were written.

    Earlier matrices, archives and Raven tables are kept in step, or they would contradict the rest.
    """
    survey, extras = summary.survey, _extras(summary, outputs)
    tables: dict[str, Iterable[pd.DataFrame]] = {
        RECORDS: summary.record_batches(),
        SPECIES: [summary.species_list()],
        SUMMARIES["sites"]: [summary.sites()],
        SUMMARIES["daily"]: [summary.daily()],
        SUMMARIES["hourly"]: summary.hourly_batches(),
        SUMMARIES["history"]: [summary.history()],
    }
    if survey.joining.bouts:
        tables[BOUTS] = summary.song_batches()
    if len(disputed := disagreements(survey)):
        tables[DISAGREEMENTS] = [disputed]
        log.warning(
            "Reviewers disagree on some songs, which are not confirmed; see %s, and settle them in review",
            DISAGREEMENTS,
        )
    occupancy = _occupancy(summary, extras[OCCUPANCY]) if OCCUPANCY in extras else None
    with outputs.drafting():
        for name, batches in tables.items():
            with outputs.draft_text(name) as file:
                for number, batch in enumerate(batches):
                    write_csv(batch, file, relative_to=(survey.folder / name).parent, header=number == 0)
        if raven or summary.options.raven or outputs.is_ours(RAVEN):
            with outputs.draft_text(RAVEN) as file:
                write_raven_songs(summary.song_batches(), survey.files, file)
        if DARWIN_CORE in extras:
            write_darwin_core(survey, summary.record_batches(), outputs.draft(DARWIN_CORE), extras[DARWIN_CORE].secrecy)
        outputs.remove(DISAGREEMENTS)
        outputs.replace_folder(OCCUPANCY)
        if occupancy:
            _draft_occupancy(occupancy, outputs)
    return extras


def warn_if_revealed(survey: Survey, secrecy: Secrecy, name: str) -> None:
    """Warn that `name` has exact positions, if they were blurred or left out when the tables were last saved."""
    if secrecy.is_exact and not Options(**_saved_options(survey).get(RECORDS, {})).secrecy.is_exact:
        log.warning("%s has exact positions, unlike the last summaries; give --blur or --no-positions again", name)


def _common_name(label: str, language: str | None) -> str:
    """Give the translation if one is asked for and known, and otherwise the English name, even of a Latin label."""
    shown = common_name(label)
    return shown if language and shown != split_label(label)[1] else both_names(label)[1]


def _saved_options(survey: Survey) -> dict[str, dict[str, Any]]:
    with read_journal(survey.folder) as journal:
        return journal.get(_SAVED_OPTIONS) or {}


def _extras(summary: Summary, outputs: Outputs) -> dict[str, Options]:
    """Give the options for the matrices and the archive: as asked now, or for earlier ones, their own updated."""
    options, saved, extras = summary.options, _saved_options(summary.survey), {}
    for name, file, is_asked_for in (
        (OCCUPANCY, _SETTINGS, options.occasion),
        (DARWIN_CORE, DARWIN_CORE, options.darwin_core),
    ):
        if is_asked_for:
            extras[name] = options
        elif name in saved and outputs.is_ours(file) and not (name == OCCUPANCY and summary.effort.empty):
            extras[name] = replace(Options(**saved[name] | options.given()), gap_s=options.gap_s)
    return extras


def _occupancy(summary: Summary, options: Options) -> Occupancy:
    counts: Counts = summary
    if options.nights != summary.nights:
        counts = Counts(summary.survey, song_batches(summary.survey, options.gap_s), nights=options.nights)
    return Occupancy(counts, int(options.occasion or 1), confirmed=options.confirmed, secrecy=options.secrecy)


def _draft_occupancy(occupancy: Occupancy, outputs: Outputs) -> None:
    for name, table in occupancy.tables():
        with outputs.draft_text(f"{OCCUPANCY}/{name}") as file:
            write_csv(table.rename_axis("site").reset_index(), file)
    settings = {"occasion": occupancy.days, "confirmed": occupancy.confirmed, "nights": occupancy.nights}
    with outputs.draft_text(_SETTINGS) as file:
        print(json.dumps(settings), file=file)
    unit = "night" if occupancy.nights else "day"
    counted = "confirmed detections only" if occupancy.confirmed else "unverified detections included"
    log.info("Occupancy matrices: occasions of %d %s(s), %s", occupancy.days, unit, counted)
