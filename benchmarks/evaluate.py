"""Whether `evaluate` can be believed: its intervals, its background control and its agreement with `analyze`."""

import numpy as np
import pandas as pd
from common import DATA, Row, show

import dunnock
from dunnock.evaluation.background import background_control
from dunnock.evaluation.metrics import grouped_share, syllable_error_rate
from dunnock.evaluation.precision import wilson_interval
from dunnock.evaluation.run import evaluate_fully
from dunnock.evaluation.splits import cross_validation
from dunnock.labels.examples import gather_examples

DRAWS = 2000


def coverage(birds, accuracy):
    """Birds with 10 to 100 syllables each, whose own accuracies scatter widely about the true one."""
    rng = np.random.default_rng(0)
    covered = np.zeros(2)
    for _ in range(DRAWS):
        bird = np.arange(birds).repeat(rng.integers(10, 101, birds))
        right = rng.random(len(bird)) < rng.beta(2 * accuracy, 2 * (1 - accuracy), birds)[bird]
        intervals = grouped_share(right, bird)[1:], wilson_interval(right.sum(), len(right))
        covered += [low <= accuracy <= high for low, high in intervals]
    ours, plain = covered / DRAWS
    return Row(
        f"Interval holds the truth: {birds} birds, {accuracy:.0%} right", f"{ours:.1%}", "95%", f"Wilson {plain:.1%}"
    )


def background(name, target=""):
    control = background_control(cross_validation(gather_examples(DATA / name)))
    verdict = "gives it away" if control["gives_away"] else "weak clue" if control["above_chance"] else "no sign"
    measured = f"{control['accuracy']:.0%} ({control['low']:.0%} to {control['high']:.0%}), {verdict}"
    return Row(f"Background control, {name}", measured, target, f"chance {control['chance']:.0%}")


def agreement(bird):
    train, test = (DATA / "finches" / bird / name for name in ("train.csv", "test.csv"))
    result = evaluate_fully(train, test=test, recipe="syllables", fully_annotated=True, background=False)
    truth = pd.read_csv(test).sort_values("start_s")
    model = dunnock.train(train, recipe="syllables", fully_annotated=True)
    direct = syllable_error_rate(
        (list(rows["label"]), list(model.analyze(test.parent / file)["label"])) for file, rows in truth.groupby("file")
    )
    measured = result.summary["syllable_error_rate"].item()
    return Row(f"Syllable error rate, {bird}", f"{measured:.3%}", "equal", f"train, then analyze {direct:.3%}")


if __name__ == "__main__":
    rows = [coverage(birds, accuracy) for birds in (4, 20) for accuracy in (0.7, 0.95)]
    rows += [
        background("nips4b", "gives it away"),
        background("puerto-rico"),
        background("germany"),
        agreement("bird0"),
    ]
    show("Evaluation", rows)
