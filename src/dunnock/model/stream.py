"""Naming syllables in sound that arrives a block at a time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.chunks import Chunker
from dunnock.audio.clip import Clip
from dunnock.audio.recorders.metadata import clock_times
from dunnock.errors import AudioError, UsageError
from dunnock.model.model import Model, Threshold
from dunnock.model.tables import report_unexpected

log = logging.getLogger(__name__)

STREAM_COLUMNS = [*BOX_COLUMNS, "label", "probability", "time"]


class Stream:
    """A live source of the rows of `Model.analyze`, without `file`, as the sound comes in. Memory stays flat.

    A syllable is returned at the latest by the push that brings the sound `delay_s` past its start.

    Args:
        model: From `train` or `load_model`.
        rate: The sample rate.
        threshold: The least probability for a name, as in `Model.analyze`.
        keep_unknown: Also give the sounds below the threshold, as `unknown`.
        channel: Use only this channel, counted from 1.
        start: The clock time of the first sample.
        quick: Take one look at each of a backbone's windows, and not two.

    Example:
        >>> for rows in dunnock.Stream(model, 48000).follow(blocks):
        ...     print(rows)
    """

    def __init__(
        self,
        model: Model,
        rate: int,
        *,
        threshold: Threshold = None,
        keep_unknown: bool = False,
        channel: int | None = None,
        start: datetime | None = None,
        quick: bool | None = None,
    ) -> None:
        model = model.with_looks(quick)
        model.state_licence()
        self._chunker: Chunker | None = Chunker(rate, margin_s=model.margin_s, step_s=model.step_s)
        status, note = model.check_rate(rate)
        if status == "failed":
            raise AudioError(note)
        if note:
            log.warning("%s", note)
        self.delay_s = model.step_s + model.margin_s
        self._model, self._thresholds = model, model.class_thresholds(threshold)
        self._keep_unknown, self._channel, self._start = keep_unknown, channel, start
        self._reported: set[str] = set()
        self._nothing = self._name([])

    def push(self, block: NDArray[Any]) -> pd.DataFrame:
        """Take float or integer samples, (n,) or (n, channels), and return the syllables that are now settled."""
        if self._chunker is None:
            raise UsageError("this stream is finished; make a new one")
        block = np.asarray(block)
        if block.ndim not in (1, 2):
            raise UsageError(f"expected samples of shape (n,) or (n, channels); got shape {block.shape}")
        channels = np.atleast_2d(block.T)
        if self._channel is not None:
            if not 1 <= self._channel <= len(channels):
                raise AudioError(f"there is no channel {self._channel}; the stream has {len(channels)}, counted from 1")
            channels = channels[self._channel - 1]
        clips = self._chunker.push(channels)
        return self._name(clips) if clips else self._nothing.copy(deep=False)

    def finish(self) -> pd.DataFrame:
        """End the stream, and return the syllables that were still waiting for what follows them."""
        chunker, self._chunker = self._chunker, None
        return self._name(chunker.finish() if chunker else [])

    def follow(self, blocks: Iterable[NDArray[Any]]) -> Iterator[pd.DataFrame]:
        """Push every block and finish, yielding a table whenever there are new syllables."""
        for block in blocks:
            if len(found := self.push(block)):
                yield found
        if len(found := self.finish()):
            yield found

    def _name(self, clips: Sequence[Clip]) -> pd.DataFrame:
        parts = [self._model.predict_chunk(clip) for clip in clips]
        table = self._model.prediction_table(
            parts, self._thresholds, keep_unknown=self._keep_unknown, keep_unexpected=True
        )
        is_unexpected = table.pop("unexpected")
        if len(new := table[is_unexpected & ~table["label"].isin(self._reported)]):
            report_unexpected(new.groupby("label")["probability"].max())
            self._reported.update(new["label"])
        table = table[~is_unexpected].reset_index(drop=True)
        return table.assign(time=clock_times(self._start, table["start_s"].to_numpy()))
