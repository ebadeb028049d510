"""The work behind the page's Learn button, which runs in a thread while the review goes on."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dunnock.errors import DunnockError, UsageError
from dunnock.review.folder import Folder
from dunnock.review.learning.active_learning import rescored
from dunnock.review.learning.models import latest_model
from dunnock.review.queues import Queues
from dunnock.survey.folder import Survey
from dunnock.survey.switching import apply_model, revert_model

log = logging.getLogger(__name__)


class Retraining:
    """Learning during a review. A new model reorders the queues, and changes the results only once it is applied."""

    def __init__(self, folder: Folder, survey: Survey, queues: Queues) -> None:
        self._folder, self._survey, self._queues = folder, survey, queues
        self._progress: tuple[str, float] | None = None
        self._failure = ""
        self._model: Path | None = None
        self._is_switched = False
        if folder.kind == "survey" and (latest := latest_model(survey)) != survey.model_path:
            self._start(partial(self._learn, latest))

    def learn(self) -> dict[str, Any]:
        return self._start(partial(self._learn, None))

    def apply(self) -> dict[str, Any]:
        if self._model is None:
            raise UsageError("there is no new model yet; press Learn first")
        return self._start(partial(self._switch, partial(apply_model, self._survey, self._model)))

    def revert(self) -> dict[str, Any]:
        return self._start(partial(self._switch, partial(revert_model, self._survey)))

    def status(self) -> dict[str, Any]:
        """Give the state for the page: `progress` is the step and share done, or None. If `switched`, it reloads."""
        model = self._model.name if self._model else None
        return {"progress": self._progress, "failure": self._failure, "model": model, "switched": self._is_switched}

    def _start(self, work: Callable[[], None]) -> dict[str, Any]:
        """Start work in a thread, unless some is under way from an earlier press or another tab."""
        if self._progress is None:
            self._progress, self._failure = ("Starting", 0.0), ""
            threading.Thread(target=self._run, args=[work], daemon=True).start()
        return self.status()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (DunnockError, OSError) as error:
            self._failure = str(error)
        except Exception as error:
            log.exception("Learning failed")
            self._failure = f"{error!r}; the terminal has the details"
        finally:
            self._progress = None

    def _report(self, step: str, done: float) -> None:
        self._progress = step, done

    def _learn(self, model: Path | None) -> None:
        from dunnock.review.learning.run import learn  # It loads scikit-learn, which the page need not wait for.

        self._model = model or learn(self._folder.path, progress=self._report)
        self._queues.reorder(rescored(self._survey, self._folder.table, self._model, self._report))

    def _switch(self, switch: Callable[[], Survey]) -> None:
        self._report("Scoring the survey", 0.5)
        switch()
        self._is_switched = True
