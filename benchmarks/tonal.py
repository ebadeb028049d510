"""The tonal detector on noise and on a sweep, and the paper's finding on the pooled finches."""

from pathlib import Path

import numpy as np
from common import DATA, Row, show
from finches import pooled_accuracy

from dunnock.audio.clip import Clip
from dunnock.detect.tonal import TonalDetector
from dunnock.training.extraction.noise import PAPER_SNRS_DB
from dunnock.training.recipes import get_recipe

RATE = 44_100
SNRS_DB = (10, 0, -10)
# What a plain implementation got, in per cent: clean, then white noise, then waterfall.
SKETCH = {
    ("gmm-mfcc", "clean"): (99, 15, 7, 2, 30, 7, 3),
    ("gmm-mfcc", "in white noise"): (26, 99, 97, 54, 20, 13, 8),
    ("gmm-tonal", "clean"): (77, 67, 57, 30, 63, 48, 33),
    ("gmm-tonal", "in white noise"): (70, 68, 60, 33, 59, 47, 35),
}


def detector_rows():
    detector, rng = TonalDetector(), np.random.default_rng(1)
    for rate in (16_000, RATE, 96_000):
        clip = Clip(rng.standard_normal(120 * rate, np.float32), rate)
        accepted, threshold = detector.tonal_frames(clip).mean(), detector.threshold_at(rate)
        measured = f"{accepted:.2%} at {threshold:.3f}; {len(detector.detect(clip))} boxes in 2 min"
        yield Row(f"White-noise frames accepted, {rate} Hz", measured, "1% to 2%", "The paper: 1.4%")
        yield Row("  at the paper's 0.24", f"{TonalDetector(threshold=0.24).tonal_frames(clip).mean():.2%}")

    t = np.arange(240 * RATE) / RATE
    clip = Clip((rng.standard_normal(len(t)) * np.where(t % 0.5 < 0.25, 100, 1)).astype(np.float32), RATE)
    tonal, loud = detector.tonal_frames(clip), detector.times_s(clip) % 0.5 < 0.25
    yield Row(
        "Bursts 40 dB louder / the noise between", f"{tonal[loud].mean():.2%} / {tonal[~loud].mean():.2%}", "Alike"
    )

    t = t[: 20 * RATE]
    sweep = np.sqrt(2) * np.sin(2 * np.pi * 4000 * t - 600 * np.cos(4 * np.pi * t))
    clip = Clip((sweep + rng.standard_normal(len(t))).astype(np.float32), RATE)
    pitch_hz = 4000 + 1200 * np.sin(4 * np.pi * detector.times_s(clip))
    on_pitch = np.abs(detector.frequencies_hz(clip)[:, None] - pitch_hz) < 350
    yield Row(
        "Sweep at 0 dB, time found at its pitch", f"{(detector.mask(clip) & on_pitch).any(axis=0).mean():.1%}", "≥ 95%"
    )


def finch_rows():
    def written(figures):
        return "{:.0f}; white {:.0f} / {:.0f} / {:.0f}; waterfall {:.0f} / {:.0f} / {:.0f}".format(*figures)

    for (recipe, trained), sketch in SKETCH.items():
        noises = [(source, snr) for source in ("white", DATA / "noise" / "waterfall.mp3") for snr in SNRS_DB]
        ours = 100 * pooled_accuracy(recipe, noises, training_noise=None if trained == "clean" else "white")
        target = "The peer's" if recipe == "gmm-tonal" else ""
        yield Row(f"{recipe}, trained {trained}", written(ours), target, written(sketch))


def paper_rows():
    """The paper's table: trained and tested in the same noise."""
    for source in ("white", DATA / "noise" / "waterfall.mp3"):
        for improved, settings in (("gmm-mfcc", {"recipe.description": "gmm-mfcc"}), ("gmm-tonal", {})):
            published, ours = (
                pooled_accuracy(recipe, [(source, snr) for snr in PAPER_SNRS_DB], training_noise=source)
                for recipe in (get_recipe("jancovic-2011", **settings), improved)
            )
            written = [" / ".join(f"{100 * share:.1f}" for share in shares) for shares in (published, ours)]
            yield Row(f"As {improved}, {Path(source).stem}", written[0], peer=written[1])


if __name__ == "__main__":
    show("The tonal detector", detector_rows())
    show("jancovic-2011, and improved as its peer, %: clean / −10 / −5 / 0 / 5 / 10 dB", paper_rows())
    show("Finch syllables named right, %: clean; then at 10 / 0 / −10 dB", finch_rows())
