"""Several channels as one, without cancelling the bird."""

import numpy as np

from dunnock.arrays import Floats

_FRAME_S = 0.04
# Channels are added as they are unless subtracting one is clearly better.
_INVERSION_GAIN = 1.2


def mix_to_mono(channels: Floats, rate: int) -> Floats:
    """Average (channels, n) samples. A channel is inverted first if it would cancel the others' brief sounds."""
    if len(channels) == 1:
        return channels[0]  # type: ignore[no-any-return]
    mix: Floats = channels[0].copy()
    for channel in channels[1:]:
        if _have_opposite_phase(mix, channel, round(_FRAME_S * rate)):
            mix -= channel
        else:
            mix += channel
    mix *= 1 / len(channels)
    return mix


def _have_opposite_phase(first: Floats, second: Floats, frame: int) -> bool:
    """Tell whether two channels cancel. It compares bursts of treble, as plain correlation would follow the wind."""
    frame = min(frame, len(first) - 1)
    if frame < 1:
        return False
    count = (len(first) - 1) // frame
    left, right = (np.diff(samples[: count * frame + 1]).reshape(count, frame) for samples in (first, second))
    power = np.vecdot(left, left).astype(float) + np.vecdot(right, right)
    cross = 2 * np.vecdot(left, right).astype(float)
    added, subtracted = power + cross, power - cross
    # In steady noise both prominences are chance, so there must be a burst, or adding must lose most of the sound.
    is_decisive = subtracted.max() > 2 * np.median(subtracted) or subtracted.sum() > 4 * added.sum()
    return bool(is_decisive and _prominence(subtracted) > _INVERSION_GAIN * _prominence(added))


def _prominence(energies: Floats) -> float:
    return float(np.linalg.norm(np.maximum(energies - 0.95 * np.median(energies), 0)))
