"""The model of a run, as a file's bytes, which replacing that file during the run does not change."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dunnock.describe.base import backbone_of
from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.model.loading import load_model
from dunnock.model.model import Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.survey.journal import Journal
from dunnock.survey.layout import MODEL

_OWN_NETWORKS_BYTES = 400 * 1024**2


class SurveyModel:
    """Workers try the model on sound as they start, so here a file is only read."""

    def __init__(self, given: Model | PathLike, quick: bool | None) -> None:
        self._untried = None
        if not isinstance(given, Model) and Path(given).is_file() and quick is None:
            self.model, self._untried = load_model(given, trial=False), given
            self.content = Path(given).read_bytes()
        else:
            self.model = (given if isinstance(given, Model) else load_model(given)).with_looks(quick)
            with tempfile.TemporaryDirectory() as folder:
                self.model.save(Path(folder, "model"))
                self.content = Path(folder, "model").read_bytes()
        self.name = f"a {self.model.recipe} model" if isinstance(given, Model) else os.fspath(given)
        self._content_sha256 = hashlib.sha256(self.content).hexdigest()
        # A loaded model goes by the digest of its file: if another version wrote that, saving gives other bytes.
        self.sha256 = self.model.file_sha256 or self._content_sha256

    def bind(self, journal: Journal, channel: int | None) -> None:
        """Tie the folder to this model. The folder's own copy passes for the file that it was loaded from."""
        if journal.get("copy_sha256") == self._content_sha256:
            self.sha256 = journal.get("analysis")["sha256"]
        journal.bind({"model": self.name, "sha256": self.sha256, "channel": channel})

    def keep_copy(self, journal: Journal) -> None:
        if journal.get("copy_sha256") != self._content_sha256 or not (journal.folder / MODEL).is_file():
            with atomic_write(journal.folder / MODEL) as scratch:
                scratch.write_bytes(self.content)
            journal.set("copy_sha256", self._content_sha256)

    @property
    def memory_bytes(self) -> int:
        """What a worker needs to run it."""
        backbone = backbone_of(self.model.description)
        return backbone.memory_bytes if backbone else _OWN_NETWORKS_BYTES

    def download_weights(self, limits: Iterable[SpeciesFilter | None]) -> None:
        """Once and here, before workers start, which on a cluster may not reach the internet."""
        if backbone := backbone_of(self.model.description):
            backbone.fetch()
        if placed := next((each for each in limits if each and each.lat is not None and not each.species), None):
            self.model.limited(*placed)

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
