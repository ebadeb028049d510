"""Sequential minimal optimisation of a soft-margin SVM with a Gaussian kernel.

Pairs are chosen by second-order gain (Fan, Chen and Lin 2005). The unknowns are β = yα, so the decision value is
Σ β K + bias, and the residual y − Σ β K is the gradient of the dual. Rows are padded to whole vectors of LANES.
"""

import numpy as np

from dunnock.arrays import Floats
from dunnock.dsp.lanes import LANES, best_of, if_greater, load, spread, store
from dunnock.jit import jit

_BARRED = np.float32(1e30)  # added to or taken from the residual of a row that is at a bound
_FLATTEST = np.float32(1e-7)  # stands in for the curvature between identical rows


def solve_path(kernel: Floats, signs: Floats, costs: Floats, *, tolerance: float, steps: int) -> tuple[Floats, Floats]:
    """Solve for each of the ascending costs C, starting from the last. Return β, shape (costs, rows), and biases.

    `kernel` is float32 with ones on its diagonal and `padded(rows)` columns; the padding is finite and ignored.
    `signs` holds both +1 and −1. A cost that has not converged after `steps` steps is left where it got to.
    """
    if kernel.shape != (len(signs), padded(len(signs))):
        raise ValueError(f"expected a kernel of shape {(len(signs), padded(len(signs)))}, got {kernel.shape}")
    rows = np.ascontiguousarray(kernel, dtype=np.float32).reshape(len(signs), -1, LANES)
    return _path(rows, np.asarray(signs, dtype=np.float64), np.asarray(costs, dtype=np.float64), tolerance, steps)


def padded(rows: int) -> int:
    return -(-rows // LANES) * LANES


@jit
def _path(kernel: Floats, signs: Floats, costs: Floats, tolerance: float, steps: int) -> tuple[Floats, Floats]:
    rows = len(signs)
    betas, biases = np.zeros((len(costs), rows)), np.zeros(len(costs))
    for number in range(len(costs)):
        beta = betas[number]
        growth = 1.0
        if number:
            support = bounded = 0
            for i in range(rows):
                support += betas[number - 1, i] != 0
                bounded += abs(betas[number - 1, i]) >= costs[number - 1]
            # Where most multipliers press against the bound, they will follow it up.
            if 2 * bounded > support:
                growth = costs[number] / costs[number - 1]
            for i in range(rows):
                beta[i] = min(max(growth * betas[number - 1, i], -costs[number]), costs[number])
        biases[number] = _solve(kernel, signs, costs[number], beta, tolerance, steps)
    return betas, biases


@jit
def _solve(kernel: Floats, signs: Floats, cost: float, beta: Floats, tolerance: float, steps: int) -> float:
    """Improve a feasible β in place, and return the bias."""
    rows, vectors = len(signs), kernel.shape[1]
    state = np.zeros((4, vectors, LANES), dtype=np.float32)
    residual, cannot_rise, cannot_fall, place = state[0], state[1], state[2], state[3]
    flat = state.reshape(4, vectors * LANES)
    for i in range(vectors * LANES):
        flat[0, i] = signs[i] if i < rows else 0
        flat[1, i] = _BARRED if i >= rows or beta[i] >= max(signs[i] * cost, 0) else 0
        flat[2, i] = _BARRED if i >= rows or beta[i] <= min(signs[i] * cost, 0) else 0
        flat[3, i] = i
    for i in range(rows):
        if beta[i] != 0:
            row, weight = kernel[i], spread(beta[i])
            for v in range(vectors):
                store(residual, v, load(residual, v) - weight * load(row, v))

    rising = falling = 0
    step = highest = lowest = 0.0
    zero, one, flattest = spread(0.0), spread(1.0), spread(_FLATTEST)
    for taken in range(steps + 1):
        # Apply the last step, and find the row that most wants to rise.
        up, down, weight = kernel[rising], kernel[falling], spread(step)
        best, where = spread(-_BARRED), zero
        for v in range(vectors):
            value = load(residual, v) - weight * (load(up, v) - load(down, v))
            store(residual, v, value)
            value = value - load(cannot_rise, v)
            best, where = if_greater(value, best, value, best), if_greater(value, best, load(place, v), where)
        highest, tag = best_of(best, where)
        rising = int(tag)

        # Its partner is the one with which the dual gains most.
        up, top = kernel[rising], spread(highest)
        best, where, widest = zero, zero, spread(-_BARRED)
        for v in range(vectors):
            gap = top - load(residual, v) - load(cannot_fall, v)
            widest = if_greater(gap, widest, gap, widest)
            gap = if_greater(gap, zero, gap, zero)
            curvature = one - load(up, v)
            value = gap * gap / if_greater(curvature, flattest, curvature, flattest)
            best, where = if_greater(value, best, value, best), if_greater(value, best, load(place, v), where)
        lowest = highest - best_of(widest, where)[0]
        if highest - lowest < tolerance or taken == steps:
            break
        falling = int(best_of(best, where)[1])

        ceiling, floor = max(signs[rising] * cost, 0), min(signs[falling] * cost, 0)
        room_above, room_below = ceiling - beta[rising], beta[falling] - floor
        bend = 2 * max(1 - up[falling // LANES, falling % LANES], _FLATTEST)
        step = min((highest - flat[0, falling]) / bend, room_above, room_below)
        beta[rising] = ceiling if step == room_above else beta[rising] + step
        beta[falling] = floor if step == room_below else beta[falling] - step
        flat[1, rising], flat[2, rising] = _BARRED if step == room_above else 0, 0
        flat[1, falling], flat[2, falling] = 0, _BARRED if step == room_below else 0

    total, free = 0.0, 0
    for i in range(rows):
        if flat[1, i] == 0 and flat[2, i] == 0:
            total += flat[0, i]
            free += 1
    return total / free if free else (highest + lowest) / 2
