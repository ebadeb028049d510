"""The model of a run, held as bytes, so that replacing its file during the run changes nothing."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dunnock.describe.base import backbone_of
from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.model.loading import load_model
from dunnock.model.model import Model
from dunnock.store.journal import Journal
from dunnock.store.layout import FIRST_MODEL, MODEL

log = logging.getLogger(__name__)

_OWN_NETWORKS_BYTES = 400 * 1024**2


class SurveyModel:
    """A model with its file's `content`. It is loaded without a trial on sound, as workers do that when they start."""

    def __init__(self, given: Model | PathLike, quick: bool | None = None) -> None:
        self._file = given if not isinstance(given, Model) and Path(given).is_file() else None
        self._quick = quick
        loaded = given if isinstance(given, Model) else load_model(given, trial=False)
        self.model = loaded.with_looks(quick)
        if self._file and self.model is loaded:
            self.content = Path(self._file).read_bytes()
        else:
            with tempfile.TemporaryDirectory() as folder:
                self.model.save(Path(folder, "model"))
                self.content = Path(folder, "model").read_bytes()
        self.name = f"a {self.model.recipe} model" if isinstance(given, Model) else os.fspath(given)
        self._content_sha256 = hashlib.sha256(self.content).hexdigest()
        # A loaded model goes by the digest of its file: if another version wrote that, saving gives other bytes.
        self.sha256 = self.model.file_sha256 or self._content_sha256
        self._given_sha256 = loaded.file_sha256 or self.sha256

    def for_folder(self, journal: Journal) -> "SurveyModel":
        """Give the model to use when this one is given for a folder that may already have results.

        Repeating the command that made a survey continues it with the survey's own model. That has as many looks as it
        had then, whatever the default is now, or is the learned model that was applied in its place.
        """
        applied = journal.get("applied") or []
        first = applied[0] if applied else {name: journal.get(name) for name in ("analysis", "given_sha256")}
        copy = journal.folder / (FIRST_MODEL if applied else MODEL)
        if not (journal.has_predictions() and first["analysis"] and copy.is_file()):
            return self
        is_own_copy = self._file is not None and Path(self._file).resolve() == journal.folder / MODEL
        if not (is_own_copy or self._is_same(first["analysis"], first["given_sha256"], copy)):
            return self
        if not applied and self.sha256 == first["analysis"]["sha256"]:
            return self
        at_work = SurveyModel(journal.folder / (journal.get("at_work") or MODEL))
        at_work.name, at_work.sha256 = (journal.get("analysis")[key] for key in ("model", "sha256"))
        at_work._given_sha256 = journal.get("given_sha256") or at_work.sha256
        if applied and not is_own_copy:
            log.info("Going on with %s, which was learned from this survey's review", at_work.name)
        return at_work

    def _is_same(self, analysis: dict[str, str], given_sha256: str | None, copy: Path) -> bool:
        if self.sha256 == analysis["sha256"] or (self._quick is None and self._given_sha256 == given_sha256):
            return True
        if self._file or self.name != analysis["model"] or self.name != self.model.recipe:
            return False
        stored = load_model(copy, trial=False)  # Both are the ready-made model of this name.
        is_same_network = backbone_of(stored.description) is backbone_of(self.model.description)
        return is_same_network and stored.classes == self.model.classes and stored.with_looks(self._quick) is stored

    def bind(self, journal: Journal, channel: int | None) -> None:
        """Tie the folder to this model. The folder's own copy counts as the file that it was made from."""
        if journal.get("copy_sha256") == self._content_sha256:
            self.sha256 = journal.get("analysis")["sha256"]
        if not journal.has_predictions():
            journal.set("given_sha256", self._given_sha256)
        journal.bind({"model": self.name, "sha256": self.sha256, "channel": channel})

    def keep_copy(self, journal: Journal) -> None:
        if journal.get("copy_sha256") != self._content_sha256 or not (journal.folder / MODEL).is_file():
            with atomic_write(journal.folder / MODEL) as scratch:
                scratch.write_bytes(self.content)
            journal.set("copy_sha256", self._content_sha256)
        journal.set("at_work", None)

    @property
    def memory_bytes(self) -> int:
        """Give the memory that a worker needs to run the model."""
        backbone = backbone_of(self.model.description)
        return backbone.memory_bytes if backbone else _OWN_NETWORKS_BYTES

    def download_weights(self) -> None:
        """Download any backbone's weights before the workers start, since on a cluster they may have no internet."""
        if backbone := backbone_of(self.model.description):
            backbone.fetch()

    @contextmanager
    def blamed_if_damaged(self) -> Iterator[None]:
        """Try the model if the block fails, and raise the model's error instead if it is damaged."""
        try:
            yield
        except UsageError:
            raise
        except Exception:
            if self._file and Path(self._file).is_file():
                load_model(self._file)
            raise
