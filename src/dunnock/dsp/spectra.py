"""Short-time power spectra, whole or summed into bands."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.dsp.fft import fft_tables, lane_power
from dunnock.dsp.frames import cut_frame
from dunnock.dsp.lanes import LANES, load, spread, store, transpose_tile
from dunnock.jit import jit


def fft_size(length: float) -> int:
    """Give the smallest FFT size that holds this many samples."""
    return max(LANES, 1 << (int(np.ceil(length)) - 1).bit_length())


def power_spectra(samples: Floats, starts: Ints, window: Floats, n_fft: int, *, bins: int | None = None) -> Floats:
    """Compute |DFT|² of the frames at `starts`: float32, shape (frames, bins), by default all n_fft / 2 + 1 bins.

    Each frame loses its mean and is windowed; it is zero beyond the ends of `samples`. `n_fft` is a power of two.
    """
    bins = n_fft // 2 + 1 if bins is None else min(bins, n_fft // 2 + 1)
    return _transform(samples, starts, window, n_fft, np.empty((0, n_fft // 2 + 1), np.float32), bins)


def band_power(samples: Floats, starts: Ints, window: Floats, n_fft: int, bank: Floats) -> Floats:
    """Compute `power_spectra(...) @ bank.T`, shape (frames, bands), without holding all the spectra in memory.

    `bank` has shape (bands, n_fft / 2 + 1). The zeros on either side of each filter cost nothing.
    """
    return _transform(samples, starts, window, n_fft, bank, len(bank))


def _transform(samples: Floats, starts: Ints, window: Floats, n_fft: int, bank: Floats, columns: int) -> Floats:
    if n_fft != fft_size(n_fft) or len(window) > n_fft:
        raise ValueError(f"expected a power of two, at least {max(LANES, len(window))}, as n_fft; got {n_fft}")
    if bank.shape[1] != n_fft // 2 + 1:
        raise ValueError(f"expected a bank of {n_fft // 2 + 1} bins, got {bank.shape[1]}")
    used = bank != 0
    spans = np.column_stack([used.argmax(axis=1), bank.shape[1] - used[:, ::-1].argmax(axis=1)])
    spans[~used.any(axis=1)] = 0
    samples, window, bank = (np.ascontiguousarray(array, dtype=np.float32) for array in (samples, window, bank))
    result = np.empty((len(starts), columns), dtype=np.float32)
    _fill_power(samples, np.ascontiguousarray(starts, dtype=np.int64), window, *fft_tables(n_fft), bank, spans, result)
    return result


@jit
def _aligned_zeros(rows: int, columns: int) -> Floats:
    """Allocate zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(rows * columns + LANES, dtype=np.float32)
    skip = (-np.int64(spare.ctypes.data) // 4) % LANES
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@jit
def _fill_power(
    samples: Floats, starts: Ints, window: Floats, roots: Floats, order: Ints, bank: Floats, spans: Ints, result: Floats
) -> None:
    """Fill `result` with each frame's power in the bands of `bank`, or in the bins if `bank` is empty."""
    n_fft, columns = len(roots), result.shape[1]
    # Rows a power of two apart would fight over the same few cache lines.
    frames = _aligned_zeros(LANES, n_fft + LANES)
    work = _aligned_zeros(n_fft, LANES)
    power = _aligned_zeros(n_fft // 2 + LANES, LANES)
    bands = _aligned_zeros(columns + LANES, LANES) if len(bank) else power
    transposed = _aligned_zeros(LANES, (columns // LANES + 1) * LANES)
    for first in range(0, len(starts), LANES):
        count = min(LANES, len(starts) - first)
        for lane in range(count):
            cut_frame(samples, starts[first + lane], window, frames[lane])
        for column in range(0, n_fft, LANES):
            transpose_tile(frames, 0, column, work)
        lane_power(work, roots, order, power)
        for band in range(len(bank)):
            total = spread(0.0)
            weights = bank[band, spans[band, 0] : spans[band, 1]]
            for i in range(len(weights)):
                total = total + spread(weights[i]) * load(power, spans[band, 0] + i)
            store(bands, band, total)
        for row in range(0, columns, LANES):
            transpose_tile(bands, row, 0, transposed)
        for lane in range(count):
            source, target = transposed[lane], result[first + lane]
            for i in range(columns):
                target[i] = source[i]


@jit
def quantile_bin(power: Floats, share: float) -> int:
    """Find the first bin at which the cumulative power reaches this share of the total."""
    remaining = np.float32(share) * power.sum()
    for k in range(len(power)):
        remaining -= power[k]
        if remaining <= 0:
            return k
    return len(power) - 1
