"""The model as bytes, read once, so that replacing its file in the middle of a run changes nothing."""

import hashlib
import io
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from dunnock.errors import ModelError
from dunnock.files import PathLike
from dunnock.survey.workers.jobs import Job, Outcome

if TYPE_CHECKING:
    from dunnock.model.model import Model

_LARGEST_BYTES = 2 * 1024**3


@dataclass(frozen=True)
class ModelCopy:
    name: str
    content: bytes = field(repr=False)
    file_sha256: str | None = None
    """Of the file that a `Model` was loaded from. Saving it again gives other bytes, if another version wrote it."""

    @classmethod
    def of(cls, model: "Model | PathLike") -> Self:
        if not isinstance(model, str | os.PathLike):
            with tempfile.TemporaryDirectory() as folder:
                model.save(saved := Path(folder, "model"))
                return cls(f"a {model.recipe} model", saved.read_bytes(), getattr(model, "file_sha256", None))
        try:
            if Path(model).stat().st_size > _LARGEST_BYTES:
                raise ModelError(f"{model}: too large to be a Dunnock model")
            return cls(os.fspath(model), Path(model).read_bytes())
        except OSError as error:
            raise ModelError(f"{model}: {error.strerror}; expected a model file") from None

    def digest(self) -> str:
        return self.file_sha256 or hashlib.sha256(self.content).hexdigest()

    def load(self) -> "Model":
        from dunnock.model.model import load_model

        return load_model(self._as_file())

    def peek(self) -> "Model":
        """For naming guesses only: it skips the trial run, which loads compiled code and which the workers make."""
        from dunnock.model.file import read_model
        from dunnock.model.model import Model

        def build(**stored: Any) -> Model:
            model = Model(**stored)
            model.class_thresholds(None)
            return model

        return read_model(self._as_file(), build)

    def _as_file(self) -> PathLike:
        name = self.name

        class Named(io.BytesIO):
            def __str__(self) -> str:
                return name

        return cast(PathLike, Named(self.content))


@dataclass(frozen=True)
class Analysis:
    """A survey's `Work`. With `threads`, a file that cannot be split is shared among the cores inside one worker."""

    model: ModelCopy
    channel: int | None
    threads: bool

    def prepare(self, alive: Callable[[], None]) -> Callable[[Job], Outcome]:
        from dunnock.survey.workers.analyser import Analyser

        return Analyser(self.model.load(), self.channel, self.threads, alive)
