"""Default settings on passive recorders and among strangers, through the documented API alone.

    python benchmarks/field.py [--recipe species|birdnet] [--no-peer] [CHECK ...]

Choose settings on `distance` and `strangers:puerto-rico` only. The other checks are there to be reported.
"""

import argparse
import logging
from functools import partial

import numpy as np
import pandas as pd
import soxr
from common import DATA, Row, show
from sklearn.metrics import average_precision_score

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio

FEWEST_CLIPS = 3  # for a class to count in the mean
BIRDNET_THRESHOLD = 0.25  # BirdNET-Analyzer's default
CLIP_S = 5


def manifest(name):
    table = pd.read_csv(DATA / name / "labels.csv")
    return table.assign(file=[str((DATA / name / file).resolve()) for file in table["file"]])


def best_scores(model, files):
    """Each recording's highest probability among its rows of each class, and 0 where it has none."""
    rows = model.analyze(files, threshold=0).astype({"file": str})
    best = rows.groupby(["file", "label"])["probability"].max().unstack()
    return best.reindex(index=files, columns=model.classes).fillna(0)


def presence(scores, truth, threshold):
    """Pooled and mean average precision, then precision and recall, over pairs of a recording and a class."""
    scores, truth = np.asarray(scores), np.asarray(truth)
    common = np.flatnonzero(truth.sum(axis=0) >= FEWEST_CLIPS)
    mean = np.mean([average_precision_score(truth[:, k], scores[:, k]) for k in common])
    named = scores >= threshold
    right = (named & truth).sum()
    return (
        f"{average_precision_score(truth.ravel(), scores.ravel()):.3f} / {mean:.3f}",
        f"{right / max(1, named.sum()):.2f} / {right / truth.sum():.2f} ({right} right of {named.sum()})",
    )


def presence_rows(title, ours, peer=("", ""), targets=("", "")):
    yield Row(f"{title}: pooled / mean AP", ours[0], targets[0], peer[0])
    yield Row("… precision / recall at the default threshold", ours[1], targets[1], peer[1])


def passive(train, peer):
    """Trained on close recordings from Germany, and run over French passive recorders."""
    model, labels = train(DATA / "germany"), manifest("nips4b")
    files = sorted(set(labels["file"]))
    truth = pd.crosstab(labels["file"], labels["label"]).reindex(index=files, columns=model.classes, fill_value=0) > 0
    theirs = ("", "")
    if peer:
        from birdnet_peer import recording_scores

        theirs = presence(recording_scores(DATA / "nips4b", list(model.classes)).loc[files], truth, BIRDNET_THRESHOLD)
    ours = presence(best_scores(model, files), truth, model.threshold)
    return presence_rows("germany → nips4b", ours, theirs, ("≥ 0.32 / 0.40", "≥ 0.70 / 0.15"))


def boobook(train, peer):
    """One owl, with each site in turn held out."""
    labels, owl = manifest("boobook"), "Ninox boobook"
    scores = pd.concat(
        best_scores(train(labels[labels["group"] != site]), sorted(set(rows["file"])))[owl]
        for site, rows in labels.groupby("group")
    )
    truth = scores.index.isin(labels["file"][labels["label"] == owl])
    theirs = ""
    if peer:
        from birdnet_peer import recording_scores

        theirs = f"{average_precision_score(truth, recording_scores(DATA / 'boobook', [owl])[owl][scores.index]):.2f}"
    yield Row("boobook: AP over recordings", f"{average_precision_score(truth, scores):.2f}", "≥ 0.90", theirs)


def strangers(train, peer, name="germany"):
    """Models of few classes, before 70 species that they never met."""
    examples, others = manifest(name), find_audio([DATA / "other-species"])
    false, own = [], []
    for _, rows in examples.groupby("label"):
        first = rows.head(3)
        model, rest = train(first), rows[~rows["group"].isin(first["group"])]
        false.append(model.analyze(others)["file"].nunique() / len(others))
        if len(rest):
            own += list(rest["file"].isin(model.analyze(list(rest["file"]))["file"].astype(str)))
    yield Row(f"{name}, one class from three recordings: other species with any row", f"{np.mean(false):.1%}", "≤ 5%")
    yield Row("… its own recordings by others with any row", f"{np.mean(own):.1%} of {len(own)}", "≥ 50%")

    classes = sorted(set(examples["label"]))
    models = [train(examples[examples["label"].isin(ten)]) for ten in (classes[:20:2], classes[1:20:2])]
    named = np.mean([model.identify(others)["label"] != "unknown" for model in models])
    yield Row(f"{name}, ten classes: other species that identify names", f"{named:.1%}", "≤ 15%")


def rare(train, peer):
    """A class of 2 recordings beside one of 54, made of other species."""
    examples, named, false = manifest("puerto-rico"), [], []
    for label in sorted(set(examples["label"]))[::3]:
        own, common = examples[examples["label"] == label], examples[examples["label"] != label].head(54)
        model = train(pd.concat([own.head(2), common.assign(label="common")]))
        rest = own[~own["group"].isin(own.head(2)["group"])]
        named += list(model.identify(list(rest["file"]))["label"] == label)
        false += list(model.identify(DATA / "other-species")["label"] == label)
    yield Row(
        "2 recordings beside 54: the rare class's others that identify names", f"{np.mean(named):.0%} of {len(named)}"
    )
    yield Row("… other species given its name", f"{np.mean(false):.1%}")


def background(train, peer):
    """One class from germany on nips4b's alternate clips, without and with the others as its background."""
    examples, labels = manifest("germany"), manifest("nips4b")
    files = sorted(set(labels["file"]))
    unlabelled, tested = files[::2], files[1::2]
    truth = pd.crosstab(labels["file"], labels["label"]).loc[tested] > 0
    classes = [name for name in sorted(set(examples["label"])) if name in truth and truth[name].sum() >= FEWEST_CLIPS]
    for title, options in (("without", {}), ("with", {"background": unlabelled})):
        models = [train(examples[examples["label"] == name], **options) for name in classes]
        scores = pd.concat([best_scores(model, tested) for model in models], axis=1)
        measured = presence(scores, truth[classes], models[0].threshold)
        yield from presence_rows(f"{len(classes)} one-class models {title} a background", measured)


def distance(train, peer):
    """Held-out Puerto Rican recordings, and German ones as strangers, played from afar over European sites."""
    from dunnock.synth.outdoors import from_afar, under_noise
    from dunnock.synth.rng import Rng
    from dunnock.synth.voice import RATE

    def resampled(file):
        clip = read_clip(file)
        return soxr.resample(clip.samples, clip.rate, RATE)

    sites, rng = [resampled(file) for file in find_audio([DATA / "sites"])], Rng(0)

    def far_off(file):
        song, site = resampled(file)[: CLIP_S * RATE], sites[rng.integers(len(sites))]
        noise = site[rng.integers(len(site) - len(song)) :][: len(song)]
        return under_noise(from_afar(song, rng), noise, np.array([0, CLIP_S, 600, 10_000]), rng.uniform(14, 32))

    examples, others = manifest("puerto-rico"), manifest("germany")
    scores, truth = [], []
    for fold, test in examples.groupby("fold"):
        model = train(examples[examples["fold"] != fold])
        for file, label in pd.concat([test, others[others["fold"] == fold]])[["file", "label"]].to_numpy():
            best = model.analyze(far_off(file), rate=RATE, threshold=0).groupby("label")["probability"].max()
            scores.append(best.reindex(model.classes, fill_value=0))
            truth.append(np.array(model.classes) == label)
    return presence_rows("puerto-rico from afar", presence(scores, truth, model.threshold))


CHECKS = {
    "passive": passive,
    "boobook": boobook,
    "strangers": strangers,
    "rare": rare,
    "background": background,
    "distance": distance,
    "strangers:puerto-rico": partial(strangers, name="puerto-rico"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(CHECKS)[:3], help=", ".join(CHECKS))
    parser.add_argument("--recipe", default="species")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true", help="leave out BirdNET")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    train = partial(dunnock.train, recipe=options.recipe, seed=options.seed)
    rows = [row for check in options.checks for row in CHECKS[check](train, not options.no_peer)]
    show(f"{options.recipe} in the field; the peer is BirdNET 2.4's own classifier", rows)
