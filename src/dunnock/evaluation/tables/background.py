"""The background control: can the class be named without the bird?"""

from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dunnock.arrays import Floats
from dunnock.audio.chunks import read_clip
from dunnock.dsp.frames import hann
from dunnock.dsp.mel import mel_bank
from dunnock.dsp.spectra import band_power, fft_size
from dunnock.errors import AudioError
from dunnock.evaluation.metrics import cautious_share, class_weights
from dunnock.evaluation.result import Row
from dunnock.evaluation.splits import Splits
from dunnock.labels.events import SONG_S
from dunnock.parallel import map_threads
from dunnock.progress import track

BANDS, BAND_HZ = 40, (50.0, 11000.0)
FRAME_S, READ_S = 0.04, 60.0
FLOOR_QUANTILE = 0.1
GIVES_AWAY = 0.2
"""The share of the way from chance to perfect at which the background counts as giving the answer away.

Its interval must begin at half of that, or one small test in forty would say so by luck.
"""


def noise_floor(file: str, channel: int | None = None) -> Floats:
    """Measure the level in dB that each band nearly always exceeds, less their mean, since recipes ignore gain.

    It is all zeros for a silent or very short recording. One cut around a syllable would give the bird's spectrum.
    """
    with suppress(AudioError):  # Training and testing report it.
        clip = read_clip(file, channel=channel, end_s=READ_S)
        length = round(FRAME_S * clip.rate)
        starts, n_fft = np.arange(0, len(clip.samples) - length + 1, length // 2), fft_size(length)
        power = band_power(clip.samples, starts, hann(length), n_fft, mel_bank(clip.rate, n_fft, BANDS, *BAND_HZ))
        power = power[power.any(axis=1)]
        if len(power) and clip.end_s > SONG_S:
            floor = np.quantile(power.astype(np.float64), FLOOR_QUANTILE, axis=0)
            level = 10 * np.log10(floor + 1e-8 * floor.max() + 1e-300)
            return np.asarray(level - level.mean())
    return np.zeros(BANDS)


def background_control(splits: Splits, channel: int | None = None) -> Row | None:
    """Test an SVM on the noise floors, with the same folds and one row for each class in each recording.

    Its accuracy is averaged over classes, so that chance is one over their number however uneven they are.
    None if there are not two classes to tell apart, or no background.
    """
    if len(splits.classes) < 2:
        return None
    asked = splits.examples[splits.examples["label"].isin(splits.classes)].drop_duplicates(["file", "label"])
    position, files = pd.factorize(asked["file"])
    measured = map_threads(lambda file: noise_floor(file, channel), files)
    floors = np.stack(list(track(measured, "Background control", total=len(files))))[position]
    if not floors.any():
        return None
    labels, folds = asked["label"].to_numpy(str), asked["fold"].to_numpy()
    right = np.zeros(len(asked), bool)
    for fold in np.intersect1d(list(splits.fold_names), folds):
        held = folds == fold
        svm = make_pipeline(StandardScaler(with_std=False), SVC(C=10, class_weight="balanced"))
        right[held] = svm.fit(floors[~held], labels[~held]).predict(floors[held]) == labels[held]
    tested = np.isin(folds, list(splits.fold_names))
    share = cautious_share(right[tested], asked["unit"][tested], class_weights(labels[tested]))
    chance = 1 / len(splits.classes)
    lead, least_lead = ((value - chance) / (1 - chance) for value in (share.value, share.low))
    return {
        "count": int(tested.sum()),
        "accuracy": share.value,
        "low": share.low,
        "high": share.high,
        "chance": chance,
        "above_chance": least_lead > 0,
        "gives_away": lead >= GIVES_AWAY and least_lead >= GIVES_AWAY / 2,
    }


def background_verdict(control: Row) -> str:
    found = (
        f"the noise floor alone names the class {control['accuracy']:.0%} of the time "
        f"({control['low']:.0%} to {control['high']:.0%}; chance is {control['chance']:.0%})"
    )
    if control["gives_away"]:
        return (
            f"The site gives the answer away: {found}. A model can score well here by knowing the place or the "
            "recorder, and then fail elsewhere. Record each class at several sites, and put the site in `group`."
        )
    if control["above_chance"]:
        return f"The background is a weak clue: {found}. Part of any score may come from the place or the recorder."
    return f"No sign that the site gives the answer away: {found}."
