"""Power spectra of LANES real frames at once: one frame per vector lane, so that no step has to shuffle."""

from functools import cache

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.dsp.lanes import load, spread, store
from dunnock.jit import jit


@cache
def fft_tables(n_fft: int) -> tuple[Floats, Ints]:
    """Give exp(−2πik / n_fft) as rows of (real, imaginary), and the bit-reversed order of n_fft / 2 points."""
    roots = np.exp(-2j * np.pi * np.arange(n_fft) / n_fft).astype(np.complex64).view(np.float32).reshape(-1, 2)
    order = np.zeros(1, dtype=np.int64)
    while len(order) < n_fft // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    return roots, order


@jit
def _complex_fft(work: Floats, roots: Floats) -> None:
    """Transform in place, by decimation in frequency, two radix-2 steps at a time.

    Rows alternate between real and imaginary parts. The result is in bit-reversed order.
    """
    rows = len(work)
    span = rows
    while span >= 8:
        quarter, stride = span // 4, rows // span
        for block in range(0, rows, span):
            for j in range(0, quarter, 2):
                a = block + j
                b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
                ar, ai, br, bi = load(work, a), load(work, a + 1), load(work, b), load(work, b + 1)
                cr, ci, dr, di = load(work, c), load(work, c + 1), load(work, d), load(work, d + 1)
                sum_r, sum_i, odd_r, odd_i = ar + cr, ai + ci, br + dr, bi + di
                ar, ai, br, bi = ar - cr, ai - ci, br - dr, bi - di
                store(work, a, sum_r + odd_r)
                store(work, a + 1, sum_i + odd_i)
                for row, power, real, imaginary in (
                    (b, 2, sum_r - odd_r, sum_i - odd_i),
                    (c, 1, ar + bi, ai - br),
                    (d, 3, ar - bi, ai + br),
                ):
                    cosine, sine = spread(roots[power * j * stride, 0]), spread(roots[power * j * stride, 1])
                    store(work, row, real * cosine - imaginary * sine)
                    store(work, row + 1, real * sine + imaginary * cosine)
        span = quarter
    if span == 4:
        for block in range(0, rows, 4):
            for a in (block, block + 1):
                first, second = load(work, a), load(work, a + 2)
                store(work, a, first + second)
                store(work, a + 2, first - second)


@jit
def lane_power(work: Floats, roots: Floats, order: Ints, power: Floats) -> None:
    """Fill power[:n_fft / 2 + 1] with |DFT|² of the columns of `work`, shape (n_fft, LANES), which is overwritten."""
    _complex_fft(work, roots)
    # Even samples were taken as real parts and odd ones as imaginary; bins k and half − k are untangled together.
    half = len(order)
    quarter = spread(0.25)
    for k in range(half // 2 + 1):
        a, b = 2 * order[k], 2 * order[(half - k) & (half - 1)]
        ar, ai, br, bi = load(work, a), load(work, a + 1), load(work, b), load(work, b + 1)
        even_r, even_i, odd_r, odd_i = ar + br, ai - bi, ai + bi, br - ar
        cosine, sine = spread(roots[k, 0]), spread(roots[k, 1])
        turned_r, turned_i = odd_r * cosine - odd_i * sine, odd_r * sine + odd_i * cosine
        real, imaginary = even_r + turned_r, even_i + turned_i
        store(power, k, quarter * (real * real + imaginary * imaginary))
        real, imaginary = even_r - turned_r, even_i - turned_i
        store(power, half - k, quarter * (real * real + imaginary * imaginary))
