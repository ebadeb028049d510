"""A ready-made model's embeddings, window scores and evaluation, on the stand-in network."""

import numpy as np
import pandas as pd
import pytest
from made_birds import put, song
from scipy.special import expit

import dunnock

RATE = 32000
LOW, HIGH, CRICKET = "Avis gravis_Low Whistler", "Avis acuta_High Whistler", "Insectum perenne_Steady Cricket"


def windows(*birds, seed=0):
    samples = np.random.default_rng(seed).normal(0, 0.002, (len(birds), 3 * RATE)).astype("f4")
    for row, bird in zip(samples, birds, strict=True):
        row[RATE // 2 : -RATE // 2] += song(bird, rate=RATE, seed=seed)
    return samples


def test_embeddings_and_scores_are_the_networks_own(stand_in, tmp_path):
    model, sound = dunnock.load_model("birdnet-3"), windows("low", "high")
    network = model.description.network
    vectors = np.array([network.run(row) for row in sound])
    table, values = model.embed(sound.ravel(), rate=RATE)
    assert table[["start_s", "end_s"]].to_numpy().tolist() == [[0, 3], [3, 6]] and table["low_hz"].isna().all()
    np.testing.assert_allclose(values, vectors[:, :1280], atol=0.6 * network.embedding_step)
    scores = model.predict(list(sound), rate=RATE)
    assert list(scores) == [LOW, HIGH, CRICKET] and scores.idxmax(axis=1).tolist() == [LOW, HIGH]
    np.testing.assert_allclose(scores, expit(network.logits(vectors, np.arange(3))), atol=0.03)
    assert list(model.predict(sound[0], rate=RATE, lat=-40, lon=0, week=30)) == [HIGH, CRICKET]

    survey = dunnock.analyze(
        model, put(tmp_path / "a.wav", sound.ravel(), RATE, subtype="FLOAT"), tmp_path / "s", workers=1
    )
    np.testing.assert_array_equal(survey.embeddings()[1], values)


@pytest.mark.parametrize(("place", "hits"), [({}, 2), ({"lat": -40, "lon": 0, "week": 30}, 0)])
def test_labels_match_by_any_name_and_nothing_is_dropped_in_silence(stand_in, place, hits):
    sounds = [windows(bird, seed=seed)[0] for seed, bird in enumerate(["low", "low", "high", "high"])]
    table = pd.DataFrame({"file": sounds, "label": ["Avis gravis", "Avis gravis (L.)", "Hochpfeifer", "Pica pica"]})
    events = dunnock.evaluate(table, model="birdnet-3", rate=RATE, **place)
    assert events[["label", "model_classes", "true", "found", "hits"]][:3].to_numpy().tolist() == [
        ["Avis gravis", LOW, 2, hits, hits],
        ["Hochpfeifer", HIGH, 1, 2, 1],
        ["Pica pica", "", 1, 0, 0],
    ]
    notes = " ".join(events.attrs["notes"])
    assert "count as missed: Pica pica" in notes and ("rules out Avis gravis" in notes) == bool(place)
