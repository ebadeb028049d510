"""`summarize`, and the files of a survey's `summary` folder."""

import json
import logging
from collections.abc import Iterable, Iterator
from numbers import Integral

import pandas as pd

from dunnock.backbones.languages import shown_in
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.store.journal import open_journal
from dunnock.store.layout import SUMMARIES
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import disagreements, unsought_species
from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.occupancy import Occupancy
from dunnock.survey.summary.songs import described, song_batches
from dunnock.survey.writing.exports import write_raven_songs
from dunnock.survey.writing.outputs import Outputs
from dunnock.taxa.labels import common_name

log = logging.getLogger(__name__)

SPECIES = "summary/species.csv"
BOUTS = "summary/bouts.csv"
DISAGREEMENTS = "summary/disagreements.csv"
RAVEN = "summary/songs.selections.txt"
OCCUPANCY = "summary/occupancy"
_SETTINGS = f"{OCCUPANCY}/settings.json"


class Summary(Counts):
    """A survey's tables of songs after review. See `summarize` for the options."""

    def __init__(
        self,
        survey: Survey,
        *,
        gap_s: float | None = None,
        occasion: int | None = None,
        confirmed: bool = False,
        raven: bool = False,
        language: str | None = None,
    ) -> None:
        if occasion is not None and not (isinstance(occasion, Integral) and occasion >= 1):
            raise UsageError(f"expected an occasion of 1 or more whole days, got {occasion!r}")
        super().__init__(survey, song_batches(survey, gap_s))
        self.survey, self.occasion, self.confirmed, self.raven = survey, occasion, confirmed, raven
        self._gap_s, self._language = gap_s, language

    def species_list(self) -> pd.DataFrame:
        """What the command prints: `species`, or with `confirmed` only the confirmed ones."""
        species = self.species()
        species = species[species["confirmed"] > 0].reset_index(drop=True) if self.confirmed else species
        with shown_in(self._language):
            return species.assign(common_name=species["label"].map(common_name)) if self._language else species

    def occupancy(self) -> Occupancy:
        """The matrices for an occupancy model, by day unless `occasion` was given."""
        return Occupancy(self.survey, self, int(self.occasion or 1), confirmed=self.confirmed)

    def song_batches(self) -> Iterator[pd.DataFrame]:
        """Every song: `file,start_s,end_s,low_hz,high_hz,label,probability,syllables,site,time,state`.

        A bout also has its `sequence`.
        """
        columns = [*EVENT_COLUMNS, "probability", "syllables", "site", "time", "state", "sequence"]
        channel = self.survey.about.get("channel")
        for batch in song_batches(self.survey, self._gap_s):
            songs = described(batch.table, self.survey.files).filter(columns)
            yield songs if channel is None else songs.assign(channel=channel)

    def save(self) -> None:
        """Write the tables into the survey's `summary` folder."""
        with open_journal(self.survey.folder) as journal:
            outputs = Outputs(journal)
            outputs.check([*SUMMARIES.values(), SPECIES, *[RAVEN] * self.raven])
            write_summary(self, outputs)
        if unsought := unsought_species(self.survey):
            log.warning(
                "Confirmed, but not yet looked for in the other recordings of their sites: %s. Run `dunnock analyze` again",
                ", ".join(map(common_name, unsought)),
            )
        if self.untimed:
            log.warning("Recordings with no clock time count in the totals by site alone: %d", self.untimed)


def summarize(
    folder: PathLike,
    *,
    gap_s: float | None = None,
    occasion: int | None = None,
    confirmed: bool = False,
    raven: bool = False,
    language: str | None = None,
) -> Summary:
    """Count a survey's songs after its review. Nothing is written until `save` is called on the result.

    Args:
        folder: A folder that `analyze` wrote.
        gap_s: A longer pause starts a new song; 1 s by default.
        occasion: Also save matrices for occupancy models, with a column for each run of this many days.
        confirmed: In those matrices and in `species_list`, count only what a reviewer confirmed.
        raven: Also save every song in one Raven selection table.
        language: Add the column `common_name` to `species_list`, in a language such as "de".

    Example:
        >>> summary = dunnock.summarize("results", occasion=7)
        >>> summary.species_list()
        >>> summary.save()
    """
    return Summary(Survey(folder), gap_s=gap_s, occasion=occasion, confirmed=confirmed, raven=raven, language=language)


def write_summary(summary: Summary, outputs: Outputs, *, raven: bool = False) -> None:
    """Matrices and a Raven table that were written earlier are kept in step, or they would contradict the rest."""
    survey = summary.survey
    tables: dict[str, Iterable[pd.DataFrame]] = {
        SPECIES: [summary.species()],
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
    occupancy = summary.occupancy() if summary.occasion else _earlier_occupancy(summary, outputs)
    with outputs.drafting():
        for name, batches in tables.items():
            with outputs.draft_text(name) as file:
                for number, batch in enumerate(batches):
                    write_csv(batch, file, relative_to=(survey.folder / name).parent, header=number == 0)
        if raven or summary.raven or outputs.is_ours(RAVEN):
            with outputs.draft_text(RAVEN) as file:
                write_raven_songs(summary.song_batches(), survey.files, file)
        outputs.remove(DISAGREEMENTS)
        outputs.replace_folder(OCCUPANCY)
        if occupancy:
            _draft_occupancy(occupancy, outputs)


def _earlier_occupancy(summary: Summary, outputs: Outputs) -> Occupancy | None:
    if not outputs.is_ours(_SETTINGS) or summary.effort.empty:
        return None
    settings = json.loads((summary.survey.folder / _SETTINGS).read_bytes())
    return Occupancy(
        summary.survey, summary, settings["occasion"], confirmed=settings["confirmed"] or summary.confirmed
    )


def _draft_occupancy(occupancy: Occupancy, outputs: Outputs) -> None:
    for name, table in occupancy.tables():
        with outputs.draft_text(f"{OCCUPANCY}/{name}") as file:
            write_csv(table.rename_axis("site").reset_index(), file)
    with outputs.draft_text(_SETTINGS) as file:
        print(json.dumps({"occasion": occupancy.days, "confirmed": occupancy.confirmed}), file=file)
    counted = "confirmed detections only" if occupancy.confirmed else "unverified detections included"
    log.info("Occupancy matrices: occasions of %d day(s), %s", occupancy.days, counted)
