"""The `syllables` recipe on three finches, with default settings: end to end, on strangers, and in unheard noise."""

import time

from common import DATA, Row, show
from finches import BIRDS, manifest, pooled_accuracy

from dunnock.evaluation.metrics import syllable_error_rate
from dunnock.store.examples import gather_examples
from dunnock.training.run import train

TARGETS = {"bird0": ("≤ 0.61%", "TweetyNet 1.84%"), "gy6or6": ("≤ 0.42%", "TweetyNet 1.49%")}


def transcripts(model, truth):
    """Each recording's true labels, and those found."""
    recordings = truth.sort_values("start_s").groupby("file")
    return [(list(rows["label"]), list(model.analyze(file)["label"])) for file, rows in recordings]


def errors(songs):
    error, count = syllable_error_rate(songs), sum(len(true) for true, _ in songs)
    return f"{error:.2%}: {error * count:.0f} of {count}"


def named(songs):
    true, found = (sum(map(len, side)) for side in zip(*songs, strict=True))
    return f"{found / true:.1%}: {found} of {true}"


def bengalese_rows(zebra):
    tests = {bird: gather_examples(manifest(bird, "test")) for bird in BIRDS}
    for bird, other in zip(BIRDS, reversed(BIRDS), strict=True):
        started = time.process_time()
        model = train(manifest(bird, "train"), recipe="syllables", fully_annotated=True)
        training_s = time.process_time() - started
        measured = f"{errors(transcripts(model, tests[bird]))}; trained in {training_s:.0f} CPU s"
        yield Row(f"Syllable error rate, {bird}", measured, TARGETS[bird][0], f"{TARGETS[bird][1]} (its own splits)")
        yield Row(f"Syllables of {other} that it names", named(transcripts(model, tests[other])), "≤ 5%")
        yield Row("Of the zebra finch", named(transcripts(model, zebra)))


def zebra_row(zebra):
    """Two folds of alternate files."""
    odd = zebra["file"].isin(sorted(set(zebra["file"]))[1::2])
    models = [(train(zebra[~fold], recipe="syllables", fully_annotated=True), zebra[fold]) for fold in (odd, ~odd)]
    songs = [song for model, truth in models for song in transcripts(model, truth)]
    return Row("Syllable error rate, zebra finch", errors(songs), "≤ 1.0%")


def noise_rows():
    clean, *noisy = pooled_accuracy("syllables", [(DATA / "noise" / "waterfall.mp3", snr) for snr in (0, -10)])
    yield Row("Pooled finches, boundaries given, clean", f"{clean:.1%}")
    for snr, share, target in zip(("0", "−10"), noisy, ("≥ 90%", "≥ 65%"), strict=True):
        yield Row(f"The same in waterfall noise at {snr} dB", f"{share:.1%}", target)


if __name__ == "__main__":
    zebra_finch = gather_examples(DATA / "zebra-finch")
    show("The syllables recipe", [*bengalese_rows(zebra_finch), zebra_row(zebra_finch), *noise_rows()])
