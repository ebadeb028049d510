"""Fagerlund's system on real recordings, and its agreement with librosa and libsvm."""

from itertools import combinations

import librosa
import numpy as np
import pandas as pd
from common import DATA, Row, show
from finches import BIRDS, manifest
from scipy.ndimage import correlate1d
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.classify.dag_svm import DagSvm
from dunnock.describe.fagerlund import REPRESENTATIONS, FagerlundDescription
from dunnock.training.recipes import get_recipe

SLOPE = np.arange(-2, 3) / 10
# Four crows and two small songbirds of `germany`, after the paper's first set.
SIX = "Corvus corax|Corvus corone|Garrulus glandarius|Pica pica|Phylloscopus collybita|Troglodytes troglodytes"


def accuracy(name, **options):
    """Finch syllables with their boundaries given, on the test part. Wild recordings and their syllables, held out."""
    if name in BIRDS:
        data, options["test"] = manifest(name, "train"), manifest(name, "test")
    elif name == "six":
        germany = pd.read_csv(DATA / "germany" / "labels.csv")
        data = germany[germany["label"].str.fullmatch(SIX)]
        data, options["leave_one_group_out"] = data.assign(file=f"{DATA}/germany/" + data["file"]), True
    else:
        data = DATA / name
    scores = dunnock.evaluate(data, background=False, **options)
    return "; ".join(
        f"{row.accuracy:.1%} ({row.low:.1%} to {row.high:.1%}) of {row.count} {row.level}s"
        for row in scores[scores["scope"] == "pooled"].itertuples()
    )


def finch_syllables(part, bird="bird0"):
    """Each recording of `train` or `test`, with its boxes and labels."""
    folder = DATA / "finches" / bird
    for file, rows in pd.read_csv(folder / f"{part}.csv").groupby("file"):
        boxes = rows[["start_s", "end_s"]].assign(low_hz=np.nan, high_hz=np.nan).to_numpy()
        yield read_clip(folder / file), boxes, rows["label"].to_numpy(str)


def finch_features(part):
    """Values, labels and recordings."""
    described = [
        (FagerlundDescription().describe(clip, boxes).values, labels, np.full(len(labels), number))
        for number, (clip, boxes, labels) in enumerate(finch_syllables(part))
    ]
    return [np.concatenate(column) for column in zip(*described, strict=True)]


def librosa_mixture(samples, rate, boxes):
    """The 97 features of each syllable, with librosa given all of a recording's frames at once, as Dunnock is.

    Its crossings are not low-passed, so they are not compared.
    """
    length, hop_s = round(256 / 44100 * rate), 128 / 44100
    numbers = [np.arange(*np.ceil(box[:2] / hop_s - 1e-6)) for box in boxes]
    centres = np.rint(np.concatenate(numbers) * hop_s * rate).astype(int)
    frames = samples[(centres + np.arange(length)[:, None] - length // 2).clip(0, len(samples) - 1)]
    frames = frames - frames.mean(axis=0)
    window = librosa.filters.get_window("hann", length).astype(np.float32)
    power = np.abs(np.fft.rfft(frames * window[:, None], 512, axis=0)) ** 2
    bands = librosa.feature.melspectrogram(S=power, sr=rate, n_mels=32, fmin=200, fmax=15000, htk=True, norm=None)
    hz = librosa.fft_frequencies(sr=rate, n_fft=512)
    hz, power = (values[(hz >= 200) & (hz <= 15000)] for values in (hz, power))
    descriptive = np.vstack(
        [
            librosa.feature.spectral_centroid(S=power, freq=hz),
            librosa.feature.spectral_bandwidth(S=power, freq=hz),
            librosa.feature.spectral_rolloff(S=power, freq=hz, roll_percent=0.95),
            np.abs(np.diff(power / power.sum(axis=0), prepend=0)).sum(axis=0),
            10 * np.log10(librosa.feature.spectral_flatness(S=power / power.mean(axis=0), power=1, amin=1e-8)),
            np.diff(frames < 0, axis=0).mean(axis=0) * rate,
            power.sum(axis=0),
        ]
    )
    # librosa's cosine transform is twice the paper's.
    cepstra = librosa.feature.mfcc(S=np.log(np.maximum(bands, 1e-8 * bands.max(axis=0))), n_mfcc=13, norm=None) / 2
    cepstra[0] = bands.sum(axis=0)
    cuts = np.cumsum([len(each) for each in numbers])[:-1]
    syllables = zip(boxes, *(np.split(values, cuts, axis=1) for values in (power, descriptive, cepstra)), strict=True)
    return [pooled_syllable(*syllable, hz, hop_s) for syllable in syllables]


def pooled_syllable(box, power, descriptive, cepstra, hz, hop_s):
    envelope = np.sqrt(descriptive[6])
    descriptive[3, 0] = descriptive[3, 1]
    descriptive[6], cepstra[0] = (librosa.power_to_db(energy, ref=np.max) for energy in (descriptive[6], cepstra[0]))
    modulation = np.abs(np.fft.rfft(envelope - envelope.mean(), 512))
    whole = [*hz[(power.sum(axis=1).cumsum() / power.sum()).searchsorted([0.05, 0.95])], box[1] - box[0]]
    whole += [2 * modulation.max() / envelope.sum(), modulation.argmax() / 512 / hop_s]
    # The filter of librosa.feature.delta, which would design it anew for every syllable.
    deltas = correlate1d(cepstra, SLOPE, mode="nearest")
    terms = np.vstack([cepstra, deltas, correlate1d(deltas, SLOPE, mode="nearest")])
    moments = np.column_stack([descriptive.mean(axis=1), descriptive.var(axis=1)])
    return np.r_[moments.ravel(), whole, np.column_stack([terms.mean(axis=1), terms.std(axis=1)]).ravel()]


def librosa_agreement():
    description, ours, theirs = FagerlundDescription(), [], []
    for clip, boxes, _ in finch_syllables("train"):
        boxes = boxes[(boxes[:, 0] > 0.003) & (boxes[:, 1] < clip.end_s - 0.003)]
        ours += list(description.describe(clip, boxes).values)
        theirs += librosa_mixture(clip.samples, clip.rate, boxes)
    apart = pd.DataFrame(np.abs(np.subtract(ours, theirs)) / np.std(theirs, axis=0), columns=description.names)
    worst = apart.drop(columns=["mZCR", "vZCR"]).max()
    return f"{worst.max():.1g} standard deviations ({worst.idxmax()}), on {len(ours)} syllables"


def libsvm_agreement():
    (values, labels, groups), tests = finch_features("train"), finch_features("test")[0]
    model, apart = DagSvm().fit(values, labels, groups), []
    for pair, (cost, width) in zip(combinations(range(len(model.classes_)), 2), model.settings_, strict=True):
        own = np.isin(labels, model.classes_[list(pair)])
        peer = make_pipeline(StandardScaler(), SVC(C=cost, gamma=1 / (2 * values.shape[1] * width**2), tol=1e-5))
        expected = peer.fit(values[own], labels[own]).decision_function(tests)
        apart.append(np.abs(model.scorer_.pair_decisions(tests, *pair) - expected).max())
    return f"{max(apart):.1g}, on {len(apart)} pairs × {len(tests)} syllables"


def paper_rows():
    """The columns of the paper's table, as published and improved."""
    columns = {f"svm-{name}": {"description.representation": name} for name in REPRESENTATIONS}
    columns["nn-mfcc"] = {"description.representation": "mfcc", "recipe.classifier": "nn-mfcc"}
    for name in ("six", *BIRDS):
        for improved, settings in columns.items():
            published = accuracy(name, recipe="fagerlund-2007", set=settings)
            yield Row(f"{name}, as {improved}", published, peer=accuracy(name, recipe=improved))


def proposal_rows():
    for name in (*BIRDS, "germany", "puerto-rico"):
        yield Row(f"{name}, svm-mixture", accuracy(name, recipe="svm-mixture"))
        for option in ("hierarchy", "feature_weights"):
            yield Row(f"  with {option}", accuracy(name, recipe="svm-mixture", **{option: True}))


def segmentation_rows():
    clips = [read_clip(file) for file in find_audio([DATA / "germany"])]
    for name in ("fagerlund-2007", "svm-mixture"):
        detector = get_recipe(name).detector
        stuck = sum(np.diff(detector.detect(clip)[:, :2]).max(initial=0) > 0.9 * clip.end_s for clip in clips)
        yield Row(f"germany's clips taken for one syllable, {name}", f"{stuck} of {len(clips)}")


def agreement_rows():
    yield Row("Described, largest difference", librosa_agreement(), "agree", "librosa")
    yield Row("Decision values, largest difference", libsvm_agreement(), "agree", "libsvm")


if __name__ == "__main__":
    show("fagerlund-2007, with the improved recipe as its peer", paper_rows())
    show("The paper's two proposals", proposal_rows())
    show("Segmentation and agreement", [*segmentation_rows(), *agreement_rows()])
