"""The model of a run, as a file's bytes, which replacing that file during the run does not change."""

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
    """Workers try the model on sound as they start, so here a file is only read."""

    def __init__(self, given: Model | PathLike, quick: bool | None = None) -> None:
        is_file = not isinstance(given, Model) and Path(given).is_file()
        self._untried, self._quick = given if is_file and not isinstance(given, Model) else None, quick
        loaded = given if isinstance(given, Model) else load_model(given, trial=False)
        self.model = loaded.with_looks(quick)
        if self._untried and self.model is loaded:
            self.content = Path(self._untried).read_bytes()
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
        """Give the model that a folder goes on with when it is given this one.

        The command that made a survey continues it, with the model as it was then: with as many looks, whatever the
        default is now, or with the learned model that was put to work in its place.
        """
        applied = journal.get("applied") or []
        first = applied[0] if applied else {name: journal.get(name) for name in ("analysis", "given_sha256")}
        copy = journal.folder / (FIRST_MODEL if applied else MODEL)
        if not (journal.has_predictions() and first["analysis"] and copy.is_file()):
            return self
        is_own_copy = self._untried is not None and Path(self._untried).resolve() == journal.folder / MODEL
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
        if self._untried or self.name != analysis["model"] or self.name != self.model.recipe:
            return False
        stored = load_model(copy, trial=False)  # Both are the ready-made model of this name.
        is_same_network = backbone_of(stored.description) is backbone_of(self.model.description)
        return is_same_network and stored.classes == self.model.classes and stored.with_looks(self._quick) is stored

    def bind(self, journal: Journal, channel: int | None) -> None:
        """Tie the folder to this model. The folder's own copy passes for the file that it was loaded from."""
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
        """What a worker needs to run it."""
        backbone = backbone_of(self.model.description)
        return backbone.memory_bytes if backbone else _OWN_NETWORKS_BYTES

    def download_weights(self) -> None:
        """Do it once and here, before workers start, which on a cluster may not reach the internet."""
        if backbone := backbone_of(self.model.description):
            backbone.fetch()

    @contextmanager
    def blamed_if_damaged(self) -> Iterator[None]:
        """If the block fails and the model does not pass its trial either, that is the error to give."""
        try:
            yield
        except UsageError:
            raise
        except Exception:
            if self._untried and Path(self._untried).is_file():
                load_model(self._untried)
            raise
