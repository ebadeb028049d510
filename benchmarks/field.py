"""Default settings on passive recorders and among strangers.

    python benchmarks/field.py [--recipe species|birdnet] [--seeds N] [--no-peer] [CHECK ...]

Each figure is the mean over the seeds. The `species` recipe's constants were set on these recordings, so none is an
independent test. Choose further settings on the second, fourth and so on of nips4b's clips, `sites`, `boobook` and
`other-species` only.
"""

import argparse
import logging
import re
from functools import cache, partial

import numpy as np
import pandas as pd
import soxr
from common import DATA, Row, cpu_seconds, show
from sklearn.metrics import average_precision_score

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.audio.reader import Reader
from dunnock.taxa.labels import scientific_name

FEWEST_CLIPS = 3  # for a class to count in the mean
BIRDNET_THRESHOLD = 0.25  # BirdNET-Analyzer's default
CLIP_S = 5
SITES = {"day": (46.6, 6.0), "donana": (37.0, -6.4)}  # latitude and longitude, roughly
PRESENT_FROM, ABSENT_BELOW = 0.1, 0.02  # BirdNET's best score in a recording of `sites`
DESCRIBED = {}


def manifest(name):
    table = pd.read_csv(DATA / name / "labels.csv")
    return table.assign(file=[str((DATA / name / file).resolve()) for file in table["file"]])


def best_scores(model, files):
    """Each recording's highest probability among its rows of each class, and 0 where it has none."""
    rows = model.analyze(files, threshold=0).astype({"file": str})
    best = rows.groupby(["file", "label"])["probability"].max().unstack()
    return best.reindex(index=files, columns=model.classes).fillna(0)


def described_best_scores(model, files):
    """Give the same as `best_scores`. Models of one recipe describe a recording alike, so that is done once."""
    best = np.zeros((len(files), len(model.classes)))
    for own, file in zip(best, files, strict=True):
        if (key := (model.hearing, file)) not in DESCRIBED:
            DESCRIBED[key] = Reader(model.hear, model.margin_s).read(file)[0]
        for guesses in map(model.guess_heard, DESCRIBED[key]):
            np.maximum.at(own, guesses.best, guesses.probability)
    return pd.DataFrame(best, files, model.classes)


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


@cache
def germany_model(train):
    return train(DATA / "germany")


def passive(train, peer):
    """Trained on close recordings from Germany, and run over French passive recorders."""
    model, labels = germany_model(train), manifest("nips4b")
    files = sorted(set(labels["file"]))
    truth = pd.crosstab(labels["file"], labels["label"]).reindex(index=files, columns=model.classes, fill_value=0) > 0
    theirs = ("", "")
    if peer:
        from birdnet_peer import recording_scores

        theirs = presence(recording_scores(DATA / "nips4b", list(model.classes)).loc[files], truth, BIRDNET_THRESHOLD)
    scores = best_scores(model, files)
    ours = presence(scores, truth, model.threshold)
    yield from presence_rows("germany → nips4b", ours, theirs, ("≥ 0.28 / 0.35", "≥ 0.75 / 0.10"))
    for title, half in (("first, third", slice(0, None, 2)), ("second, fourth", slice(1, None, 2))):
        measured = presence(scores[half], truth[half], model.threshold)
        yield from presence_rows(f"… the {title} and so on of the clips", measured)


def few_classes(train, peer):
    """Models of one or three germany species, taken together, on nips4b. Nearly every bird is a stranger to each."""
    examples, labels = manifest("germany"), manifest("nips4b")
    files, classes = sorted(set(labels["file"])), sorted(set(examples["label"]))
    truth = pd.crosstab(labels["file"], labels["label"]).reindex(index=files, columns=classes, fill_value=0) > 0
    for size in (1, 3):
        sets = [classes[first : first + size] for first in range(0, len(classes), size)]
        models = [train(examples[examples["label"].isin(names)]) for names in sets]
        scores = pd.concat([described_best_scores(model, files) for model in models], axis=1)
        yield from presence_rows(f"Models of {size} on nips4b", presence(scores, truth, models[0].threshold))


def absent(train, peer):
    """A model of puerto-rico's birds on European recorders, where every row is wrong."""
    model = train(DATA / "puerto-rico")
    for name in ("nips4b", "sites"):
        named = best_scores(model, [str(file) for file in find_audio([DATA / name])]) >= model.threshold
        yield Row(f"puerto-rico → {name}: recordings with any row", f"{named.any(axis=1).mean():.1%} of {len(named)}")


@cache
def birdnet_on_sites():
    """The ready-made model's best score for each recording and scientific name."""
    model = dunnock.load_model("birdnet")
    rows = pd.concat(
        model.analyze(DATA / "sites" / name, threshold=ABSENT_BELOW, lat=lat, lon=lon)
        for name, (lat, lon) in SITES.items()
    ).astype({"file": str})
    return rows.groupby(["file", rows["label"].map(scientific_name)])["probability"].max().unstack()


def sites(train, peer):
    """The same model on model-labelled sound. Pairs that BirdNET is unsure of are left out."""
    model, files = germany_model(train), [str(file) for file in find_audio([DATA / "sites"])]
    theirs = birdnet_on_sites().reindex(index=files, columns=model.classes).fillna(0)
    truth = theirs >= PRESENT_FROM
    # A false pair that scores below all others changes no figure.
    scores = best_scores(model, files).where(truth | (theirs < ABSENT_BELOW), -1)
    return presence_rows("germany → sites, as BirdNET labels it", presence(scores, truth, model.threshold))


def timed(train, peer):
    """With the timed labels of alternate clips too. The halves share sites, as a user's own recordings do."""
    labels, classes = manifest("nips4b"), sorted(set(manifest("germany")["label"]))
    files, own = sorted(set(labels["file"])), labels[labels["label"].isin(classes)]
    scores = []
    for taught, tested in ((files[::2], files[1::2]), (files[1::2], files[::2])):
        model = train([DATA / "germany", own[own["file"].isin(taught)]])
        scores.append(best_scores(model, tested))
    truth = pd.crosstab(own["file"], own["label"]).reindex(index=files, columns=classes, fill_value=0) > 0
    return presence_rows(
        "With half the clips' timed labels", presence(pd.concat(scores).loc[files], truth, model.threshold)
    )


def cards(train, peer):
    """A round of review, as in review.py, whose splits are dealt out among three seeds."""
    import review

    results = review.outcomes(review.careful, train=train, splits=review.SPLITS[train.keywords["seed"] % 3 :: 3])
    right, named, true = results[:, 1:].sum(axis=0)
    yield Row(f"After {review.CARDS} reviewed cards: pooled AP", f"{results[:, 0].mean():.3f}", "≥ 0.45")
    yield Row("… precision / recall at the default threshold", f"{right / named:.2f} / {right / true:.2f}")


def close(train, peer):
    """Close recordings, with each fold in turn held out."""
    examples, right = manifest("germany"), []
    for fold, test in examples.groupby("fold"):
        answers = train(examples[examples["fold"] != fold]).identify(list(test["file"]), threshold=0)
        right += list(
            answers.astype({"file": str}).set_index("file")["label"][test["file"]].to_numpy() == test["label"]
        )
    yield Row("germany named right at threshold 0", f"{np.mean(right):.1%}", "≥ 72%")


def boobook(train, peer):
    """One owl, with each site in turn held out."""
    labels, owl = manifest("boobook"), "Ninox boobook"
    parts = []
    for site, rows in labels.groupby("group"):
        model = train(labels[labels["group"] != site])
        parts.append(best_scores(model, sorted(set(rows["file"])))[owl])
    scores = pd.concat(parts)
    truth = scores.index.isin(labels["file"][labels["label"] == owl])
    theirs = ""
    if peer:
        from birdnet_peer import recording_scores

        theirs = f"{average_precision_score(truth, recording_scores(DATA / 'boobook', [owl])[owl][scores.index]):.2f}"
    yield Row("boobook: AP over recordings", f"{average_precision_score(truth, scores):.2f}", "≥ 0.90", theirs)
    measured = presence(scores.to_frame(), truth[:, None], model.threshold)[1]
    yield Row("… precision / recall at the default threshold", measured)


def one_class(train, peer):
    """A model of each germany species alone, from three recordings, before species that it never met."""
    examples, strangers = manifest("germany"), {"puerto-rico": [], "other-species": []}
    own = []
    for _, rows in examples.groupby("label"):
        first = rows.head(3)
        model, rest = train(first), rows[~rows["group"].isin(first["group"])]
        for name, shares in strangers.items():
            shares.append(np.mean(described_best_scores(model, find_audio([DATA / name])) >= model.threshold))
        if len(rest):
            own += list(rest["file"].isin(model.analyze(list(rest["file"]))["file"].astype(str)))
    title = "One class from three germany recordings: puerto-rico's with any row"
    yield Row(title, f"{np.mean(strangers['puerto-rico']):.1%}", "≤ 3%")
    yield Row("… other-species' with any row", f"{np.mean(strangers['other-species']):.1%}")
    yield Row("… its own recordings by others with any row", f"{np.mean(own):.1%} of {len(own)}", "≥ 50%")


def strangers(train, peer, name="germany"):
    """Models of ten classes, before 70 species that they never met."""
    examples, others = manifest(name), find_audio([DATA / "other-species"])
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


def speed(train, peer):
    """Processor time, to be set beside another version's. speed.py compares with BirdNET."""
    model = germany_model(train)
    analysing, training = (
        cpu_seconds(lambda: model.analyze(DATA / "sites")),
        cpu_seconds(lambda: train(DATA / "puerto-rico"), repeats=1),
    )
    yield Row("Processor time: analyze sites / train on puerto-rico", f"{analysing:.2f} s / {training:.1f} s")


def mean_row(rows):
    """Join one check's rows, which differ only in their numbers, into one with the mean of each number."""
    number = re.compile(r"\d+(?:\.(\d+))?")
    means = iter(np.mean([[float(found[0]) for found in number.finditer(row.measured)] for row in rows], axis=0))
    measured = number.sub(lambda found: f"{next(means):.{len(found[1] or '')}f}", rows[0].measured)
    return rows[0]._replace(measured=measured)


USUAL = [passive, sites, boobook, cards, close, one_class, speed]
CHECKS = {
    check.__name__: check for check in (*USUAL, few_classes, absent, timed, strangers, rare, background, distance)
}
CHECKS["strangers:puerto-rico"] = partial(strangers, name="puerto-rico")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=[check.__name__ for check in USUAL], help=", ".join(CHECKS))
    parser.add_argument("--recipe", default="species")
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--no-peer", action="store_true", help="leave out BirdNET's own pipeline")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    trainers = [partial(dunnock.train, recipe=options.recipe, seed=seed) for seed in range(options.seeds)]
    for check in options.checks:
        # The peer has no seed, so it runs once.
        by_seed = [list(CHECKS[check](train, train is trainers[0] and not options.no_peer)) for train in trainers]
        rows = map(mean_row, zip(*by_seed, strict=True))
        show(f"{options.recipe}: {check}; the peer is BirdNET 2.4's own classifier", rows)
