"""Matrices of sites by occasions, and their covariates, as unmarked and spOccupancy take them."""

from collections.abc import Iterator

import pandas as pd

from dunnock.errors import UsageError
from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.file_names import file_names
from dunnock.survey.summary.positions import Secrecy, site_positions
from dunnock.taxa.kinds import is_species


class Occupancy:
    """Detections and effort for occasions of `days` days.

    Each matrix has a row for each site and a column for each occasion, named by its first date. Where nothing was
    recorded, a cell is missing. With `confirmed`, so is one whose only songs are unverified.

    Example:
        >>> dunnock.summarize("results", occasion=7).occupancy().detections("Troglodytes troglodytes")
    """

    def __init__(self, counts: Counts, days: int, *, confirmed: bool, secrecy: Secrecy) -> None:
        if counts.effort.empty:
            raise UsageError(f"occasions need dates, and no recording has a clock time{' at night' * counts.nights}")
        self.days, self.confirmed, self.nights = days, confirmed, counts.nights
        self._secrecy, self._counts, self._occasions = secrecy, counts, counts.occasions(days)
        self._by_label = dict(iter(counts.presence().groupby("label")))
        # The absence of a label that only a reviewer gave means nothing.
        self.labels = [label for label in counts.classes if is_species(label)]

    def detections(self, label: str) -> pd.DataFrame:
        """Give 1 where the species was detected, and 0 where it was searched for and not detected."""
        named = self._matrix(self._rows(label), "songs") > 0
        found = self._matrix(self._rows(label), "confirmed") > 0 if self.confirmed else named
        return found.astype("Int64").where(found | (~named & self.effort_h(label).notna()))

    def effort_h(self, label: str | None = None) -> pd.DataFrame:
        """Give the hours of sound: all of it, or that in which the model could have named one species."""
        effort_s = self._matrix(self._counts.effort if label is None else self._rows(label), "effort_s").round(2)
        return effort_s.where(effort_s > 0) / 3600

    def sites(self) -> pd.DataFrame:
        """Give each site's position, and the other columns of the deployments table."""
        return site_positions(self._counts.survey, self._secrecy).join(self._counts.survey.covariates)

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each table with the name of its file."""
        effort_h = self.effort_h()
        yield "covariates/sites.csv", self.sites()
        yield "covariates/effort_h.csv", effort_h
        for label, name in zip(self.labels, file_names(self.labels), strict=True):
            yield f"{name}.csv", self.detections(label)
            if not (own_h := self.effort_h(label)).round(5).equals(effort_h.round(5)):
                yield f"covariates/effort_h-{name}.csv", own_h

    def _rows(self, label: str) -> pd.DataFrame:
        if label not in self.labels:
            raise UsageError(f"there is no matrix for {label!r}; expected one of {', '.join(self.labels) or 'none'}")
        return self._by_label[label]

    def _matrix(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        totals = rows.groupby(["site", rows["date"].map(self._occasions)])[column].sum().unstack()
        return totals.reindex(index=self._counts.site_names, columns=self._occasions.unique()).rename_axis(columns=None)
