"""What the tonal and syllable benchmarks share: the two finches, pooled, with their boundaries given."""

import numpy as np
from common import DATA

from dunnock.describe.base import Described
from dunnock.labels.examples import gather_examples
from dunnock.training.extraction import Extractor
from dunnock.training.noise import Noise
from dunnock.training.run import train

BIRDS = ("bird0", "gy6or6")


def manifest(bird, part):
    return DATA / "finches" / bird / f"{part}.csv"


def pooled_accuracy(recipe, noises, training_noise=None):
    """The share of test syllables whose best class is right: clean, then in each (source, SNR) of `noises`.

    A syllable with nothing to score is wrong.
    """
    model = train([manifest(bird, "train") for bird in BIRDS], recipe=recipe, noise=training_noise)
    examples = gather_examples([manifest(bird, "test") for bird in BIRDS])
    shares = []
    for noise in [None, *(Noise(str(source), snr_db, "test") for source, snr_db in noises)]:
        heard = Extractor(model.detector, model.description, as_given=True, conditions=[noise]).extract(examples)
        chances = model.probabilities(model.score_features(Described(heard.values, heard.owner), len(heard.table)))
        right = (np.array(model.classes)[chances.argmax(axis=1)] == heard.table["label"]) & chances.any(axis=1)
        shares.append(right.sum() / len(examples))
    return np.array(shares)
