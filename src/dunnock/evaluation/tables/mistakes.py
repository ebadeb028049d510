"""The table of the surest wrong guesses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dunnock.evaluation.answers import Answers
from dunnock.evaluation.verdicts import FALSE, Judged
from dunnock.labels.events import REJECT_LABEL

MOST_MISTAKES = 24


def mistake_rows(answers: Answers, judged: Judged, classes: Sequence[str]) -> list[Any]:
    """About syllables if there are timed labels, and otherwise about recordings."""
    is_timed = not judged.true_counts.empty
    wrong = _wrong_syllables(answers, judged, classes) if is_timed else _wrong_recordings(answers, classes)
    surest = wrong.sort_values("probability", ascending=False, kind="stable").drop_duplicates(["file", "guess"])
    return surest.head(MOST_MISTAKES).to_dict("records")


def _wrong_syllables(answers: Answers, judged: Judged, classes: Sequence[str]) -> pd.DataFrame:
    syllables, found = answers.syllables, judged.detections
    misnamed = syllables[syllables["label"].isin(classes) & (syllables["label"] != syllables["guess"])]
    invented = found[found["named"] & (found["verdict"] == FALSE) & ~found["on_target"]].assign(label=REJECT_LABEL)
    return pd.concat([misnamed.dropna(subset="start_s"), invented])


def _wrong_recordings(answers: Answers, classes: Sequence[str]) -> pd.DataFrame:
    """Each with the box of the syllable that most suggests the wrong name."""
    recordings, found = answers.recordings, answers.detections
    wrong = recordings[recordings["label"].isin(classes) & (recordings["label"] != recordings["guess"])]
    wrong = wrong.merge(found, on="file", suffixes=("", "_of_box"))
    agrees = wrong["guess"] == wrong["guess_of_box"]
    return wrong.iloc[np.lexsort([-wrong["probability_of_box"], ~agrees])].drop_duplicates("file")
