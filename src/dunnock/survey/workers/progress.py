"""How far a run has come: a bar on a terminal, and a line each minute in a batch job's log."""

import logging
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from dunnock.progress import console, is_watched

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger(__name__)

_LOG_EVERY_S = 60.0


class SurveyProgress:
    """The share done goes by bytes, since a file's duration is not known until it is opened."""

    def __init__(self, total_bytes: float) -> None:
        self.audio_s = 0.0
        self._bytes, self._total = 0.0, max(total_bytes, 1.0)
        self._started = self._logged = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        if is_watched():
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = TextColumn("Analysing"), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=console(), transient=True, refresh_per_second=2)
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, size: float, audio_s: float) -> None:
        self._bytes += size
        self.audio_s += audio_s

    def show(self) -> None:
        now = time.monotonic()
        elapsed_s = now - self._started
        text = f"{self.audio_s / 3600:,.1f} h done, {self.audio_s / max(elapsed_s, 1e-3):,.0f}× real time"
        if self._bytes > 0:
            text += f", {timedelta(seconds=round(elapsed_s * max(self._total / self._bytes - 1, 0)))} left"
        if self._bar:
            self._bar.update(self._task, completed=self._bytes, description=text)
        elif now - self._logged > _LOG_EVERY_S:
            self._logged = now
            log.info("%.0f%%: %s", 100 * self._bytes / self._total, text)
