"""Clustering of the finches' syllables, and search by example among the Puerto Rican birds.

python benchmarks/discover.py [purity] [scale] [search] [owl] [passive] [kept] [sessions] [entropy]
"""

import logging
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import pandas as pd
from common import DATA, Row, cpu_seconds, show
from finches import BIRDS, manifest

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.chunks import read_clip
from dunnock.discover.cluster import cluster
from dunnock.discover.query import Example, description_digest, read_example, similarities
from dunnock.discover.search import best_apart
from dunnock.discover.selection import Selection
from dunnock.evaluation.matching import match_events
from dunnock.labels.reading import read_labels
from dunnock.survey.folder import Survey

HEARING = description_digest(None)


def finch(bird):
    return pd.concat([read_labels(manifest(bird, part)) for part in ("train", "test")], ignore_index=True)


def share_pure(types, labels):
    return pd.crosstab(np.asarray(types), np.asarray(labels)).max(axis=1).sum() / len(types)


def purity():
    """Purity is the share of syllables that have their cluster's commonest true label."""
    for bird in BIRDS:
        truth = finch(bird)
        kinds = truth["label"].nunique()
        runs = [cluster(truth, seed=seed)["label"] for seed in range(5)]
        shares, counts = [share_pure(run, truth["label"]) for run in runs], [run.nunique() for run in runs]
        yield Row(
            f"{bird}, given boundaries, 5 seeds",
            f"{min(shares):.1%} to {max(shares):.1%} pure; {min(counts)} to {max(counts)} types",
            f"≥ 90%; ≤ {2 * kinds} types",
        )
        for method in (None, "floor"):
            found = cluster(truth["file"].unique().tolist(), method=method).assign(true="no syllable")
            for file, boxes in found.groupby("file"):
                true = truth[truth["file"] == file]
                pairs = match_events(true[BOX_COLUMNS].to_numpy(), boxes[BOX_COLUMNS].to_numpy())
                found.loc[boxes.index[pairs[:, 1]], "true"] = true["label"].to_numpy()[pairs[:, 0]]
            matched = (found["true"] != "no syllable").sum()
            yield Row(
                f"{bird}, raw audio, {method or 'default'}",
                f"{share_pure(found['label'], found['true']):.1%} pure; {found['label'].nunique()} types; "
                f"{matched / len(truth):.1%} of syllables found, {1 - matched / len(found):.1%} of boxes are none",
            )


def scale():
    """One bird's syllables again and again, each copy with its boundaries moved by a few milliseconds."""
    truth, rng, costs = finch(BIRDS[0]), np.random.default_rng(0), []
    for count in (10_000, 100_000):
        rows = truth.sample(count, replace=True, random_state=0)
        rows = rows.assign(start_s=rows["start_s"] + rng.uniform(0, 0.004, count))
        rows = rows.assign(end_s=rows["end_s"] - rng.uniform(0, 0.004, count))
        tracemalloc.start()
        started = time.process_time()
        found = cluster(rows)["label"]
        costs.append((time.process_time() - started, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
    (few_s, few_mb), (many_s, many_mb) = costs
    yield Row(
        "100,000 syllables",
        f"{many_s:.1f} s, {many_mb:.0f} MB; {share_pure(found, rows['label']):.1%} pure; {found.nunique()} types",
        "≤ 10× both",
        f"10,000: {few_s:.1f} s, {few_mb:.0f} MB",
    )


class DescribedChunk(NamedTuple):
    boxes: np.ndarray
    encoded: np.ndarray
    query: np.ndarray
    mfccs: np.ndarray
    mfcc_query: np.ndarray
    example: Example | None


def hear(file):
    """Both methods get the same syllables. The MFCCs' query is their mean, weighted by prominence."""
    clip = read_clip(file)
    boxes = HEARING.boxes(clip)
    encoded, weights = HEARING.describe(clip, boxes)
    example = read_example(HEARING, Selection(file), None) if len(boxes) else None
    sound = librosa.resample(clip.samples, orig_sr=clip.rate, target_sr=22050)
    frames = librosa.feature.mfcc(y=sound, sr=22050, n_mfcc=21, n_fft=512, hop_length=256, n_mels=40)[1:]
    spans = np.minimum((boxes[:, :2] * 22050 / 256).astype(int), frames.shape[1] - 1)
    mfccs = np.array([frames[:, first : last + 1].mean(axis=1) for first, last in spans]).reshape(-1, 20)
    return DescribedChunk(boxes, encoded, weights @ encoded, mfccs, weights @ mfccs / max(weights.sum(), 1e-9), example)


def search(name="puerto-rico"):
    """Each recording in turn is the example. MFCCs are standardised over the collection, which helps them."""
    table = read_labels(DATA / name / "labels.csv")
    heard = [hear(file) for file in table["file"]]
    everything = np.vstack([each.mfccs for each in heard])

    def standard(mfccs):
        scaled = (mfccs - everything.mean(axis=0)) / everything.std(axis=0)
        return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)

    methods = {
        "encoder": [(each.encoded, each.query) for each in heard],
        "mfcc": [(standard(each.mfccs), standard(each.mfcc_query[None])[0]) for each in heard],
    }
    right = {}
    for method, vectors in methods.items():
        shares = []
        for (_, query), own, example in zip(vectors, heard, table.itertuples(), strict=True):
            hits = []
            for other in table[table["recordist"] != example.recordist].itertuples():
                similarity = vectors[other.Index][0] @ query
                if method == "encoder" and own.example:
                    similarity = similarities(heard[other.Index].boxes, vectors[other.Index][0], [own.example])
                best = best_apart(heard[other.Index].boxes, similarity, 5)
                hits += [(-similarity[row], other.Index) for row in best]
            shares.append(np.mean([table["label"][file] == example.label for _, file in sorted(hits)[:5]]))
        right[method] = np.mean(shares)
    yield Row(
        f"Right species in the first five hits from other recordists, {name}",
        f"{right['encoder']:.1%}, {right['encoder'] / right['mfcc']:.1f}×",
        "≥ 2×",
        f"mean MFCCs: {right['mfcc']:.1%}",
    )


def surveys(name, scratch):
    """The recordings as a survey of a trained model, which knows none of their birds, and of BirdNET."""
    trained = dunnock.train(list(read_labels(DATA / "germany/labels.csv")["file"][:3]), label="bird")
    for title, model in {"a trained model": trained, "birdnet": "birdnet"}.items():
        yield f"survey of {title}", dunnock.analyze(model, DATA / name, Path(scratch, title), workers=1)


def meets(hits, labels):
    """Shape (hits, labels): which overlap in time and, where the label has a band, in frequency."""
    hit, label = hits[BOX_COLUMNS].to_numpy()[:, None], labels[BOX_COLUMNS].to_numpy()
    apart = (hit[..., ::2] >= label[:, 1::2]) | (hit[..., 1::2] <= label[:, ::2])
    return (hits["file"].to_numpy(str)[:, None] == labels["file"].to_numpy(str)) & ~apart.any(axis=2)


def owl():
    """Each boobook call in turn is the example. The settings were chosen with those of dalby_bush."""
    calls = read_labels(DATA / "boobook/labels.csv").query("label != 'other' and end_s > start_s")
    held_out = (calls["group"] != "dalby_bush").to_numpy()
    with tempfile.TemporaryDirectory() as scratch:
        for title, place in [("audio", DATA / "boobook"), *surveys("boobook", scratch)]:
            for given, examples in {"box": calls, "times": calls.assign(low_hz=np.nan, high_hz=np.nan)}.items():
                hits = (dunnock.search(examples, place, row=row + 1, top=60) for row in range(len(calls)))
                found = np.array(
                    [np.delete(meets(each, calls).any(axis=0), row).sum() for row, each in enumerate(hits)]
                )
                yield Row(
                    f"Of {len(calls) - 1} other calls in 60 hits: {title}, given the {given}",
                    f"{found.mean():.1f}; other sites {found[held_out].mean():.1f}; {(found < 10).sum()} under 10",
                    "≥ 33",
                )


def passive_examples(half=1):
    """The first second of each sound type in each clip of half of nips4b. The settings were chosen on half 0."""
    labels = read_labels(DATA / "nips4b/labels.csv")
    birds = labels[labels["kind"] == "bird"].sort_values("start_s")
    birds = birds[birds.groupby("sound")["file"].transform("nunique") >= 4]
    for (file, sound), rows in birds[birds["file"].isin(sorted(set(labels["file"]))[half::2])].groupby(
        ["file", "sound"]
    ):
        start_s = rows["start_s"].min()
        yield file, start_s, rows["end_s"][rows["start_s"] < start_s + 1].max(), birds[birds["sound"] == sound]


def passive():
    with tempfile.TemporaryDirectory() as scratch:
        for title, survey in surveys("nips4b", scratch):
            shares = []
            for file, start_s, end_s, same in passive_examples():
                hits = dunnock.search(file, survey, start_s=start_s, end_s=end_s, top=8)
                shares.append(meets(hits[hits["file"] != file][:5], same).any(axis=1).sum() / 5)
            yield Row(
                f"Right sound in five hits from other clips: nips4b, {title}", f"{np.mean(shares):.1%} of {len(shares)}"
            )


def whole_process(*arguments):
    """Processor seconds and peak megabytes of a command."""
    with tempfile.NamedTemporaryFile("r") as usage:
        report = (
            f"import atexit; atexit.register(lambda: open({usage.name!r}, 'w').write(open('/proc/self/status').read()))"
        )
        before = os.times()
        program = f"{report}; from dunnock.cli.app import main; main()"
        subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True, capture_output=True)
        peak_kb = next(int(line.split()[1]) for line in usage if line.startswith("VmHWM"))
    return sum(os.times()[2:4]) - sum(before[2:4]), peak_kb / 1000


def kept():
    """The survey of `sites`, listed again under other names until it is long enough, so its descriptions are reread."""
    examples = list(read_labels(DATA / "germany/labels.csv")["file"][:3])
    more = [word for file in examples[1:] for word in ("-e", file)]
    with tempfile.TemporaryDirectory() as scratch:
        model = dunnock.train(examples, label="bird")
        survey = dunnock.analyze(model, DATA / "sites", Path(scratch, "once"), workers=1)
        hours, costs = survey.files["duration_s"].sum() / 3600, {}
        audio_s = cpu_seconds(lambda: dunnock.search(examples, DATA / "sites"), repeats=2) / hours * 100
        for wanted in (10, 100):
            folder = shutil.copytree(survey.folder, Path(scratch, str(wanted)))
            with closing(sqlite3.connect(folder / "journal.sqlite")) as store:
                once = pd.read_sql("SELECT * FROM recordings", store).drop(columns="row")
                copies = pd.concat([once] * (math.ceil(wanted / hours) - 1), ignore_index=True)
                copies = copies.assign(file=[f"copy-{row}.wav" for row in copies.index])
                copies.to_sql("recordings", store, if_exists="append", index=False)
            assert len(Survey(folder).described_files) > len(copies)
            costs[wanted] = whole_process("search", examples[0], *more, folder)
    seconds, megabytes = costs[100]
    yield Row(
        "Three examples over 100 kept hours",
        f"{seconds:.1f} s, {audio_s / seconds:.0f}× faster",
        "≥ 30×",
        f"the audio, pro rata: {audio_s:.0f} s",
    )
    yield Row("… peak memory", f"{megabytes:.0f} MB", "flat", f"10 hours: {costs[10][1]:.0f} MB")


def halves(table):
    """One bird as two: the first half of its files, and the rest."""
    files = sorted(set(table["file"]))
    return table.assign(bird=np.where(table["file"].isin(files[: len(files) // 2]), "early", "late"))


def all_finches():
    return {"zebra finch": read_labels(DATA / "zebra-finch/labels.csv"), **{bird: finch(bird) for bird in BIRDS}}


def share_apart(low, high):
    """Of rows with two groups' intervals, the share in which these do not overlap."""
    return (low.max(axis=1) > high.min(axis=1))[low.notna().all(axis=1)].mean()


def sessions():
    for name, truth in all_finches().items():
        types = cluster(sorted(set(truth["file"])))
        for source, table in {"labels": truth, "clusters": types}.items():
            found = dunnock.syntax(halves(table), gap_s=0.2, by="bird").summary
            rows = found[["entropy_bits", "entropy_low_bits", "entropy_high_bits"]].to_numpy()
            scores = "; ".join("{:.2f} ({:.2f} to {:.2f})".format(*row) for row in rows)
            yield Row(f"Entropy of two halves: {name}, {source}, {found['types'].max()} types", scores, "overlap")
        means = dunnock.measure(halves(truth), by="bird").pivot(index=["label", "measure"], columns="bird")
        low, high = means["mean_low"], means["mean_high"]
        reach = 1.96 * means["sd"] / np.sqrt(means["syllables"])
        yield Row(
            f"Means that differ between halves: {name}",
            f"{share_apart(low, high):.0%} of {low.notna().all(axis=1).sum()}",
            "",
            f"over syllables: {share_apart(means['mean'] - reach, means['mean'] + reach):.0%}",
        )


def entropy():
    """The same syllables from their labels, which have no band, and from a model's boxes."""
    for name, truth in all_finches().items():
        model = dunnock.train(truth, recipe="syllables")
        with tempfile.TemporaryDirectory() as scratch:
            boxes = dunnock.analyze(model, sorted(set(truth["file"])), Path(scratch, "typed"), workers=1).detections()
        given, found = (dunnock.measure(each).groupby("label")["wiener_entropy_db"].mean() for each in (truth, boxes))
        gaps = (given - found).dropna().abs()
        yield Row(
            f"Wiener entropy of each type, labels against boxes: {name}",
            f"{gaps.mean():.2f} dB, at most {gaps.max():.2f}",
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {"purity": purity, "scale": scale, "search": search, "owl": owl, "passive": passive, "kept": kept}
    parts |= {"sessions": sessions, "entropy": entropy}
    show("Discovery", [row for name in sys.argv[1:] or parts for row in parts[name]()])
