"""The two Bengalese finches, and how well a recipe names their pooled syllables with the boundaries given."""

import numpy as np
from common import DATA

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.reader import Reader
from dunnock.parallel import map_threads
from dunnock.store.examples import gather_examples
from dunnock.training.extraction.noise import Noise
from dunnock.training.label_boxes import given_boxes
from dunnock.training.run import train

BIRDS = ("bird0", "gy6or6")


def manifest(bird, part):
    return DATA / "finches" / bird / f"{part}.csv"


def named_right(model, rows, noises):
    """How many of one recording's syllables get their own label: clean, then in each noise."""
    spans, labels = rows[BOX_COLUMNS].to_numpy(float), rows["label"].to_numpy()

    def count(clip):
        boxes, positions = given_boxes(clip, spans)
        for heard in [clip, *(noise.added_to(clip, spans, per_syllable=True, seed=0) for noise in noises)]:
            chances = model.score(boxes, model.description.describe(heard, boxes)).probabilities
            yield ((np.array(model.classes)[chances.argmax(axis=1)] == labels[positions]) & chances.any(axis=1)).sum()

    return np.sum(Reader(lambda clip: list(count(clip)), model.margin_s).read(rows["file"].iloc[0])[0], axis=0)


def pooled_accuracy(recipe, noises, training_noise=None):
    """The share of test syllables whose best class is right: clean, then in each (source, SNR) of `noises`.

    A syllable with nothing to score is wrong.
    """
    model = train([manifest(bird, "train") for bird in BIRDS], recipe=recipe, noise=training_noise)
    examples = gather_examples([manifest(bird, "test") for bird in BIRDS])
    noises = [Noise(str(source), snr_db, "test") for source, snr_db in noises]
    recordings = [rows for _, rows in examples.groupby("file")]
    return sum(map_threads(lambda rows: named_right(model, rows, noises), recordings)) / len(examples)
