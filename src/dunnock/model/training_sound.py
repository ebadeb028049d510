"""Recognising the recordings that a model was trained on, by their sound."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from dunnock.audio.chunks import chunks
from dunnock.audio.identity import read_sound
from dunnock.audio.recording import Recording
from dunnock.dsp.fingerprint import LEAST_AGREEMENT, Fingerprint, fingerprint
from dunnock.errors import AudioError
from dunnock.model.examples import Examples
from dunnock.parallel import map_threads
from dunnock.progress import track


def first_fingerprint(file: str) -> Fingerprint | None:
    """Return the fingerprint of a file's first minute that is not digital silence."""
    with suppress(AudioError), Recording(file) as recording:  # Training and testing report it.
        for clip in chunks(recording, margin_s=0):
            if (found := fingerprint(clip)).sound_s:
                return found
    return None


def with_fingerprints(examples: Examples, files: Iterable[str]) -> Examples:
    """Add the fingerprints of the training recordings, which also match a copy that was resampled or compressed."""
    return examples.with_fingerprints([found for found in map_threads(first_fingerprint, files) if found])


def trained_on(examples: Examples, files: Sequence[str]) -> list[str]:
    """List the files that hold a training recording, sample for sample or by its fingerprint."""
    sounds, prints = examples.sounds(), examples.fingerprints()
    channels = {sound.partition("-")[2] for sound in sounds}
    signs = np.array([each.signs for each in prints])

    def is_known(file: str) -> bool:
        if prints and (own := first_fingerprint(file)):
            near = np.flatnonzero(signs @ own.signs > LEAST_AGREEMENT)
            if any(own.matches(prints[place]) for place in near):
                return True
        return any(read_sound(file, int(channel) if channel else None)[0] in sounds for channel in channels)

    known = track(map_threads(is_known, files), "Looking for training sound", total=len(files))
    return [file for file, is_training in zip(files, known, strict=True) if is_training]
