"""The tonal detector and GMM scoring, each beside the usual way of doing it, on one core."""

import sys
from pathlib import Path

import numpy as np
from common import Row, cpu_seconds, show
from scipy.ndimage import uniform_filter
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from dunnock.audio.clip import Clip
from dunnock.classify.scorers.gmm import GmmScorer
from dunnock.detect.tonal import TonalDetector

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_tonal import plain_distance

RATE = 44_100


def numpy_mask(samples, threshold):
    """As Dunnock does, it works in float32, and counts the points below the threshold in place of sorting them."""
    below = plain_distance(samples, 64, np.float32) < threshold
    return uniform_filter(below.astype(np.float32), (3, 15), mode="constant") > 0.5


def detector_row(seconds=30):
    t = np.arange(seconds * RATE) / RATE
    sweep = np.sqrt(2) * np.sin(2 * np.pi * 4000 * t - 600 * np.cos(4 * np.pi * t)) * (t % 1 < 0.5)
    samples = (sweep + np.random.default_rng(1).standard_normal(len(t))).astype(np.float32)
    detector = TonalDetector()
    threshold = detector.threshold_at(RATE)
    differing = np.mean(detector.mask(Clip(samples, RATE)) != numpy_mask(samples, threshold))
    ours = cpu_seconds(lambda: detector.mask(Clip(samples, RATE)), repeats=10)
    plain = cpu_seconds(lambda: numpy_mask(samples, threshold))
    return Row(
        "Tonal mask",
        f"{plain / ours:.0f} × the peer: {seconds / ours:.0f} × real time; {differing:.4%} of points differ",
        "≥ 100 ×",
        f"NumPy and SciPy: {seconds / plain:.0f} × real time",
    )


def scoring_row(width, classes=165, components=32, frames=10_000):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(components), classes)
    means, variances = rng.normal(size=(classes, components, width)), rng.uniform(0.1, 1, (classes, components, width))
    values = rng.normal(size=(frames, width)).astype(np.float32)
    mixtures = [GaussianMixture(components, covariance_type="diag") for _ in range(classes)]
    for mixture, *parts in zip(mixtures, weights, means, variances**-0.5, strict=True):
        mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = (part.astype(np.float32) for part in parts)
    scorer = GmmScorer(weights, means, variances)

    def theirs():
        return np.column_stack([mixture.score_samples(values) for mixture in mixtures])

    np.testing.assert_allclose(scorer.scores(values), theirs(), rtol=1e-4, atol=1e-4)
    ours, peer = cpu_seconds(lambda: scorer.scores(values)), cpu_seconds(theirs)
    return Row(
        f"GMM scoring, {classes} classes × {components} components × {width} values",
        f"{peer / ours:.1f} × the peer: {ours / frames * 1e6:.1f} µs a frame",
        "≥ 5 ×",
        f"score_samples: {peer / frames * 1e6:.0f} µs a frame",
    )


def rows():
    with threadpool_limits(1):
        return [detector_row(), scoring_row(4), scoring_row(40)]


if __name__ == "__main__":
    show("Tonal detection and GMM scoring", rows())
