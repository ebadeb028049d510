"""Adding noise at a set signal-to-noise ratio, for multi-condition training and for trials."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
import soxr

from dunnock.arguments import as_list
from dunnock.arrays import Boxes, Floats
from dunnock.audio.chunks import read_clip
from dunnock.audio.clip import Clip
from dunnock.audio.finder import find_audio
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike
from dunnock.training.syllables import CLEAN, Syllables

WHITE = "white"
PAPER_SNRS_DB = (-10.0, -5.0, 0.0, 5.0, 10.0)
MAX_NOISE_S = 600.0


@dataclass(frozen=True)
class Noise:
    """ "white", a file or a folder as noise, at one SNR. Training uses each file's first half, and tests its second."""

    source: str
    snr_db: float
    part: Literal["train", "test"] = "train"

    SPELLING = "a noise and its SNR as in white:-10"

    def __post_init__(self) -> None:
        if not -60 <= self.snr_db <= 120:
            raise UsageError(f"expected an SNR from -60 to 120 dB, got {self.snr_db}")

    def __str__(self) -> str:
        return f"{self.source}:{self.snr_db:g}"

    @classmethod
    def parse(cls, text: str) -> Self:
        source, snr_db = text.rsplit(":", 1)
        return cls(source, float(snr_db))

    @property
    def name(self) -> str:
        return f"{self.source} at {self.snr_db:g} dB"

    def added_to(self, clip: Clip, boxes: Boxes, *, per_syllable: bool, seed: int) -> Clip:
        """Return the clip with noise `snr_db` below the sound in the boxes: each box's own level, or their mean.

        Between boxes the noise keeps the level of the nearer one. Without boxes the whole clip is the signal.
        """
        if not len(clip.samples):
            return clip
        spans = np.clip(np.rint(boxes[:, :2] * clip.rate).astype(int) - clip.offset, 0, len(clip.samples))
        spans = np.unique(spans[spans[:, 1] > spans[:, 0]], axis=0)
        if not len(spans):
            spans = np.array([[0, len(clip.samples)]])
        rng = np.random.default_rng([seed, clip.fingerprint, zlib.crc32(f"{self.snr_db:g}{self.part}".encode())])
        noise = self._draw(len(clip.samples), clip.rate, rng)
        signal_power, noise_power = (np.array([x[a:b].var() for a, b in spans]) for x in (clip.samples, noise))
        if not per_syllable:
            lengths = spans[:, 1] - spans[:, 0]
            signal_power[:], noise_power[:] = (np.average(x, weights=lengths) for x in (signal_power, noise_power))
        gains = np.sqrt(signal_power / np.maximum(noise_power, 1e-12) * 10 ** (-self.snr_db / 10))
        changes = np.maximum.accumulate(np.r_[0, (spans[:-1, 1] + spans[1:, 0]) // 2, len(noise)])
        mixed = clip.samples + noise * np.repeat(gains.astype(np.float32), np.diff(changes))
        return Clip(mixed, clip.rate, clip.offset, clip.core_s)

    def _draw(self, count: int, rate: int, rng: np.random.Generator) -> Floats:
        if self.source == WHITE:
            return rng.standard_normal(count, dtype=np.float32)
        file = self._files[rng.integers(len(self._files))]
        half = _halves(file.resolve(), file.stat().st_mtime_ns, rate)[self.part == "test"]
        return half[(rng.integers(len(half)) + np.arange(count)) % len(half)]

    @cached_property
    def _files(self) -> list[Path]:
        return _noise_files(self.source)


def noise_conditions(
    source: PathLike | None, snr_db: float | Iterable[float] | None, part: Literal["train", "test"]
) -> tuple[Noise, ...]:
    """List the conditions for `--noise` and `--snr`. The defaults are white noise and the paper's five levels."""
    levels_db = [] if snr_db is None else np.ravel(as_list(snr_db)).tolist()
    if source is None and not levels_db:
        return ()
    name = WHITE if source is None else str(source)
    if name != WHITE:
        _noise_files(name)
    return tuple(Noise(name, float(snr), part) for snr in dict.fromkeys(levels_db or PAPER_SNRS_DB))


def only_noisy(syllables: Syllables, noises: Sequence[Noise]) -> Syllables:
    """Drop the clean syllables of the recordings that have copies in these noises."""
    table = syllables.table
    noisy = table["copy"].isin([noise.name for noise in noises])
    kept = syllables.subset(noisy | ~table["file"].isin(table["file"][noisy]))
    # A model counts its syllables and finds their bands from the clean copy, so the clearest stands for that.
    clearest = max(noises, key=lambda noise: noise.snr_db).name
    return replace(kept, table=kept.table.replace({"copy": {clearest: CLEAN}}))


def _noise_files(source: str) -> list[Path]:
    files = find_audio([source]) if Path(source).exists() else []
    if not files:
        raise UsageError(f"expected 'white', an audio file or a folder of them as noise, got {source}")
    return files


@lru_cache(maxsize=8)
def _halves(path: Path, modified_ns: int, rate: int) -> list[Floats]:
    """Read a noise file as two standardised halves. `modified_ns` keeps a changed file out of the cache."""
    try:
        clip = read_clip(path, end_s=MAX_NOISE_S)
    except AudioError as error:
        raise UsageError(f"the noise cannot be read: {error}") from None
    halves = np.array_split(soxr.resample(clip.samples, clip.rate, rate), 2)
    if not all(len(half) and half.std() > 0 for half in halves):
        raise UsageError(f"{path} is too short or too silent to use as noise")
    return [(half - half.mean()) / half.std() for half in halves]
