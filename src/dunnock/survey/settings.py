"""The options of a survey, which hold from one run to the next until they are changed."""

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from dunnock.audio.recorders.coordinates import Position
from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.columns import tidy_label
from dunnock.labels.sheets.tables import Sheet
from dunnock.model.species_filter import SpeciesFilter
from dunnock.store.journal import Journal, absolute, printable
from dunnock.survey.identity.inputs import list_inputs
from dunnock.survey.places.deployments import Deployment, read_deployments

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """A survey's options. `thresholds` and `deployments` are the contents of those tables, not their paths."""

    threshold: float | dict[str, float] | None = None
    thresholds: dict[str, float] | None = None
    keep_unknown: bool = False
    timezone: str | None = None
    deployments: tuple[Deployment, ...] = ()
    deployments_table: str | None = None
    descriptions: bool = True
    lat: float | None = None
    lon: float | None = None
    week: int | None = None
    species: tuple[str, ...] | None = None
    also: tuple[str, ...] | None = None

    @classmethod
    def of(cls, journal: Journal) -> Self | None:
        """Read the settings of the survey's last run, or give None if there was none."""
        stored = journal.get("settings")
        if stored is None:
            return None
        beside = stored.pop("relative_table", None)
        if beside and Path(journal.folder, beside).is_file():
            stored["deployments_table"] = absolute(str(journal.folder), beside)
        stored["deployments"] = tuple(Deployment.from_json(*row) for row in stored["deployments"])
        stored |= {name: stored.get(name) and tuple(stored[name]) for name in ("species", "also")}
        return cls(**stored)

    @property
    def position(self) -> Position | None:
        return None if self.lat is None or self.lon is None else (self.lat, self.lon)

    @property
    def species_filter(self) -> SpeciesFilter:
        return SpeciesFilter(self.lat, self.lon, self.week, self.species, self.also)

    def save(self, journal: Journal) -> None:
        beside = self.deployments_table and next(iter(list_inputs([self.deployments_table], journal.folder)))
        journal.set("settings", asdict(self) | {"relative_table": beside})

    def changed(self, *, thresholds: PathLike | None, deployments: PathLike | None, **options: Any) -> Self:
        """Give a copy with the options that are not None. A remembered deployments table is read again if it exists."""
        given = {name: value for name, value in options.items() if value is not None}
        if (threshold := given.get("threshold")) is not None:
            is_by_class = isinstance(threshold, Mapping)
            given["threshold"] = {k: float(v) for k, v in threshold.items()} if is_by_class else float(threshold)
            given["thresholds"] = None
        if thresholds is not None:
            given["thresholds"] = read_thresholds(thresholds)
        remembered = [
            field.name
            for field in fields(self)
            if field.name not in (*given, "deployments_table") and getattr(self, field.name) != field.default
        ]
        if shown := [name for name in remembered if name != "deployments" or deployments is None]:
            log.info("Settings kept from before, which --reset forgets: %s", ", ".join(map(self._describe, shown)))
        if deployments is None and self.deployments_table and Path(self.deployments_table).is_file():
            deployments = self.deployments_table
        if deployments is not None:
            given["deployments"] = tuple(read_deployments(deployments))
            given["deployments_table"] = os.path.abspath(deployments)  # noqa: PTH100
        return replace(self, **given)

    def for_another_model(self) -> Self:
        """Give a copy without thresholds for single classes, as they were chosen on one model's probabilities."""
        if self.thresholds or isinstance(self.threshold, dict):
            log.info("The thresholds of single classes are not carried over, as they were set for the other model")
        return replace(self, threshold=None if isinstance(self.threshold, dict) else self.threshold, thresholds=None)

    def _describe(self, name: str) -> str:
        value = self.deployments_table if name == "deployments" else getattr(self, name)
        return f"{name}={printable(str(value))}" if isinstance(value, str | float | int) else name


def read_thresholds(path: PathLike) -> dict[str, float]:
    """Read a table of `label,threshold`. A class with an empty threshold keeps the usual one."""
    table = Sheet(path).table(["label", "threshold"], numeric=["threshold"]).dropna(subset="threshold")
    found: dict[str, float] = {}
    for line, label, value in zip(table.index, map(tidy_label, table["label"]), table["threshold"], strict=True):
        if not label:
            raise LabelError(f"{path} line {line}: a threshold with no label")
        if not 0 <= value <= 1:
            raise LabelError(f"{path} line {line}: expected a threshold from 0 to 1, got {value:g}")
        if found.setdefault(label, value) != value:
            raise LabelError(f"{path} line {line}: an earlier line gives {label} another threshold")
    return found
