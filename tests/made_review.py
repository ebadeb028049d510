"""Folders with chosen songs, for the tests of their review."""

import json
import shutil
import threading
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import made_birds
import numpy as np
import pandas as pd
from made_survey import make_survey

import dunnock
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.view.review.server import ReviewServer

PLACES = [("carr", "2026-05-01"), ("carr", "2026-05-02"), ("reeds", "2026-05-01"), ("reeds", "2026-05-02")]
WREN = "Troglodytes troglodytes_Eurasian Wren"


def song(label="robin", start_s=1.0, syllables=3, score=0.8, recording=0):
    """Syllables of 0.2 s, one every 0.4 s. `label` may be a list with one for each."""
    starts_s = np.round(start_s + 0.4 * np.arange(syllables), 3)
    return pd.DataFrame({"recording": recording, "start_s": starts_s, "label": label, "probability": score})


def songs_survey(folder, songs, seconds=8, recipe="species"):
    """One recording for each of PLACES, from 05:00 UTC."""
    survey = make_survey(folder, 0, recordings=len(PLACES), seconds=seconds)
    files = pd.read_csv(survey / "files.csv")
    files = files.assign(site=[site for site, _ in PLACES], time=[f"{day}T05:00:00+00:00" for _, day in PLACES])
    files.to_csv(survey / "files.csv", index=False)
    table = pd.concat(songs).sort_values(["recording", "start_s"], kind="stable")
    table = table.assign(file=files["file"].to_numpy()[table.pop("recording")], end_s=(table["start_s"] + 0.2).round(3))
    table.assign(low_hz=2500.0, high_hz=3500.0, time="").to_csv(survey / "detections.csv", index=False)
    about = {"recipe": recipe, "thresholds": dict.fromkeys([*table["label"], WREN], 0.5)}
    about["thresholds"].pop("unknown", None)
    (survey / "survey.json").write_text(json.dumps(about))
    return survey


def scattered_songs(count, label="robin", syllables=1, seed=0):
    """Three seconds apart in each recording, with scores from 0.5 to 1."""
    scores = np.random.default_rng(seed).permutation(np.linspace(0.5, 1, count).round(4))
    return [song(label, 1 + 3 * (n // 4), syllables, score, n % 4) for n, score in enumerate(scores)]


def clusters_folder(folder):
    """Eight syllables of type-01 and type-02 in turn."""
    made = make_survey(folder, count=8, labels=["type-01", "type-02"], seconds=4)
    (made / "detections.csv").rename(made / "labels.csv")
    return made


@cache
def _analysed(base):
    folder = base / "analysed-for-review"
    pitches_hz = np.linspace(6200, 4000, 32)
    for recording in range(4):
        songs = []
        for number in range(recording, len(pitches_hz), 4):
            with patch.dict(made_birds.PITCH_HZ, high=pitches_hz[number]):
                songs += [made_birds.song("high", seed=number)[: made_birds.RATE]]
            songs += [np.random.default_rng(number).normal(0, 0.002, made_birds.RATE)]
        made_birds.put(folder / "audio" / f"{recording}.wav", np.concatenate(songs))
    model = dunnock.train(made_birds.write_birds(folder / "birds"), centres=200, max_dimensions=40)
    dunnock.analyze(model, folder / "audio", folder / "survey", threshold=0.05, workers=1)
    return folder


def analysed_survey(folder, base):
    """A real survey of 32 songs, from the bird `high` down to a stranger, analysed once for all that share `base`."""
    return shutil.copytree(_analysed(base), folder / "copy") / "survey"


def opened(folder):
    return Review(open_folder(folder))


@contextmanager
def serving(folder):
    """The address of a real review server."""
    server = ReviewServer(opened(folder))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()
