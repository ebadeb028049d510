"""The page's Learn button, whose work goes on in a thread while the review does."""

import logging
import os
import shlex
import subprocess
import threading
from pathlib import Path
from typing import Any

from dunnock.errors import DunnockError
from dunnock.survey.folder import Survey
from dunnock.survey.learning.models import latest_model
from dunnock.survey.learning.teaching import rescored
from dunnock.view.review.folder import Folder
from dunnock.view.review.queues import Queues

log = logging.getLogger(__name__)


class Retraining:
    """The survey's tables and decisions stay as they are. A learned model only puts the queues in another order."""

    def __init__(self, folder: Folder, survey: Survey, queues: Queues) -> None:
        self._folder, self._survey, self._queues = folder, survey, queues
        self._progress: tuple[str, float] | None = None
        self._failure = ""
        self._model: Path | None = None
        if folder.kind == "survey" and (latest := latest_model(survey)) != survey.model_path:
            self._start(latest)

    def learn(self) -> dict[str, Any]:
        """A second press, or one in another tab, joins the work that is under way."""
        if self._progress is None:
            self._start(None)
        return self.status()

    def status(self) -> dict[str, Any]:
        """`progress` is the step and the share done, or None at rest."""
        status: dict[str, Any] = {"progress": self._progress, "failure": self._failure}
        if self._model is None:
            return status
        survey = self._survey.folder
        following = survey.with_name(survey.name + self._model.stem.removeprefix("model"))
        words = ["dunnock", "analyze", str(self._model), str(survey), "-o", str(following)]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        return status | {"model": self._model.name, "command": command}

    def _start(self, model: Path | None) -> None:
        self._progress, self._failure = ("Starting", 0.0), ""
        threading.Thread(target=self._work, args=[model], daemon=True).start()

    def _work(self, model: Path | None) -> None:
        from dunnock.survey.learning.run import learn  # It loads scikit-learn, which the page need not wait for.

        def report(step: str, done: float) -> None:
            self._progress = step, done

        try:
            self._model = model or learn(self._folder.path, progress=report)
            self._queues.reorder(rescored(self._survey, self._folder.table, self._model, report))
        except (DunnockError, OSError) as error:
            self._failure = str(error)
        except Exception as error:
            log.exception("Learning failed")
            self._failure = f"{error!r}; the terminal has the details"
        finally:
            self._progress = None
