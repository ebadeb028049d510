"""Processor time of Fagerlund's stages beside scikit-learn, librosa and SciPy."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import scipy.fft
import sklearn
import soxr
from common import DATA, Row, cpu_seconds, show
from fagerlund import finch_features, finch_syllables, librosa_mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.clip import Clip
from dunnock.classify.dag_svm import DagSvm
from dunnock.describe.fagerlund import FagerlundDescription
from dunnock.dsp.frames import hann
from dunnock.dsp.mel import mel_bank
from dunnock.dsp.spectra import band_power

RATE = 48000


def libsvm_path(kernel, signs, costs, *, tolerance, steps):
    """Stands in for Dunnock's solver, with the same shared kernel, tolerance and limit on steps."""
    kernel = np.ascontiguousarray(kernel[:, : len(signs)], np.float64)
    betas, biases = np.zeros((len(costs), len(signs))), np.zeros(len(costs))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for number, cost in enumerate(costs):
            svm = SVC(C=cost, kernel="precomputed", tol=tolerance, max_iter=steps).fit(kernel, signs)
            betas[number, svm.support_], biases[number] = svm.dual_coef_[0], svm.intercept_[0]
    return betas, biases


def search_row():
    """The same search, folds and kernels; only the solver differs."""
    values, labels, _ = map(np.concatenate, zip(finch_features("train"), finch_features("test"), strict=True))
    common = np.flatnonzero(np.isin(labels, pd.Series(labels).value_counts().index[:8]))
    known, tests = np.split(np.random.default_rng(0).permutation(common), [2100])
    ours, peer = DagSvm(search_rows=len(known)), DagSvm(search_rows=len(known))
    ours_s = cpu_seconds(lambda: ours.fit(values[known], labels[known]))
    with mock.patch("dunnock.classify.svm.pair.solve_path", libsvm_path):
        peer_s = cpu_seconds(lambda: peer.fit(values[known], labels[known]), repeats=1)
    ours_right, peer_right = (model.score(values[tests], labels[tests]) for model in (ours, peer))
    return Row(
        "Per-pair search: 8 classes, 2,100 syllables, 7 × 7, 5 folds",
        f"{peer_s / ours_s:.0f} times faster: {ours_s:.2f} s, {ours_right:.1%} of {len(tests)} right",
        "≥ 10 times, as accurate",
        f"SVC on the same kernels: {peer_s:.1f} s, {peer_right:.1%}",
    )


def features_row():
    songs, description = list(finch_syllables("train")), FagerlundDescription()
    count = sum(len(boxes) for _, boxes, _ in songs)
    # A new Clip each time, since one remembers its spectra.
    ours_s = cpu_seconds(lambda: [description.describe(Clip(clip.samples, clip.rate), at) for clip, at, _ in songs])
    peer_s = cpu_seconds(lambda: [librosa_mixture(clip.samples, clip.rate, boxes) for clip, boxes, _ in songs])
    return Row(
        "Mixture features per syllable",
        f"{peer_s / ours_s:.1f} times faster: {1e3 * ours_s / count:.3f} ms",
        "≥ 10 times",
        f"librosa: {1e3 * peer_s / count:.3f} ms",
    )


def bands_row():
    samples = np.random.default_rng(0).standard_normal(60 * RATE).astype(np.float32)
    window, bank = hann(1024), mel_bank(RATE, 1024, 96, 200, 15000)
    frames = np.lib.stride_tricks.sliding_window_view(samples, 1024)[::240]

    def with_scipy():
        for batch in np.array_split(frames, len(frames) // 64):
            spectra = scipy.fft.rfft((batch - batch.mean(axis=1, keepdims=True)) * window)
            (spectra.real**2 + spectra.imag**2) @ bank.T

    ours_s = cpu_seconds(lambda: band_power(samples, 240 * np.arange(len(frames)), window, 1024, bank), 9)
    peer_s = cpu_seconds(with_scipy, 9)
    return Row(
        "96 bands, 200 frames of 1024 samples, per second of audio",
        f"{peer_s / ours_s:.1f} times faster: {ours_s / 0.06:.2f} ms",
        "≤ 0.15 ms",
        f"scipy.fft: {peer_s / 0.06:.2f} ms",
    )


def analysis_rows():
    """Dense finch song at 48 kHz, already decoded, through the 21 classes of puerto-rico."""
    song = np.concatenate([read_clip(file).samples for file in sorted((DATA / "finches" / "bird0").glob("*.flac"))])
    samples = np.resize(soxr.resample(song, 32000, RATE), 600 * RATE)
    for recipe in "svm-mixture", "nn-mfcc":
        model = dunnock.train(DATA / "puerto-rico", recipe=recipe)
        count = len(model.analyze(samples, rate=RATE, keep_unknown=True))
        seconds = cpu_seconds(lambda model=model: model.analyze(samples, rate=RATE))
        check = f"Model.analyze, {recipe}, {count / 600:.1f} syllables a second"
        yield Row(check, f"{600 / seconds:,.0f} times real time per core", "≥ 1,000")


def rows():
    with threadpool_limits(1):
        return [search_row(), features_row(), bands_row(), *analysis_rows()]


if __name__ == "__main__":
    show("Speed of Fagerlund's stages", rows())
