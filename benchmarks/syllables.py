"""The `syllables` recipe on the two finches, with default settings: end to end, and in noise it never trained on."""

import time

from common import DATA, Row, show
from finches import BIRDS, manifest, pooled_accuracy

from dunnock.evaluation.metrics import syllable_error_rate
from dunnock.labels.examples import gather_examples
from dunnock.training.run import train

TARGETS = {"bird0": ("≤ 0.9%", "TweetyNet 1.84%"), "gy6or6": ("≤ 0.4%", "TweetyNet 1.49%")}


def end_to_end_row(bird):
    started = time.process_time()
    model = train(manifest(bird, "train"), recipe="syllables", fully_annotated=True)
    training_s = time.process_time() - started
    truth = gather_examples(manifest(bird, "test")).sort_values(["file", "start_s"])
    songs = [(list(rows["label"]), list(model.analyze(file)["label"])) for file, rows in truth.groupby("file")]
    error = syllable_error_rate(songs)
    measured = f"{error:.2%}: {error * len(truth):.0f} of {len(truth)}; trained in {training_s:.0f} CPU s"
    return Row(f"Syllable error rate, {bird}", measured, TARGETS[bird][0], f"{TARGETS[bird][1]} (its own splits)")


def noise_rows():
    clean, *noisy = pooled_accuracy("syllables", [(DATA / "noise" / "waterfall.mp3", snr) for snr in (0, -10)])
    yield Row("Pooled finches, boundaries given, clean", f"{clean:.1%}")
    for snr, share, target in zip(("0", "−10"), noisy, ("≥ 90%", "≥ 65%"), strict=True):
        yield Row(f"The same in waterfall noise at {snr} dB", f"{share:.1%}", target)


if __name__ == "__main__":
    show("The syllables recipe", [*map(end_to_end_row, BIRDS), *noise_rows()])
