import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dunnock.discover.search import APART_S, best_apart, search
from dunnock.errors import AudioError, UsageError
from dunnock.synth import aviary
from dunnock.synth.voice import RATE


def test_other_individuals_of_the_species_come_first(tmp_path, cli):
    for name in aviary.write_training_set(tmp_path):
        example = tmp_path / name / "take-1.wav"
        hits = pd.read_csv(io.StringIO(cli("search", example, tmp_path, "--top", 5, "--per-file", 1).out))
        assert len(hits) == 5 and hits["similarity"].is_monotonic_decreasing
        assert sorted(map(Path, hits["file"][:3])) == [example.with_name(f"take-{take}.wav") for take in (2, 3, 4)]


def test_a_part_of_a_recording_finds_the_same_bird_elsewhere_in_it():
    samples, truth = aviary.soundscape(duration_s=70)
    last = truth[truth["start_s"] > 62].iloc[0]
    hits = search(samples, samples, rate=RATE, start_s=last["start_s"], end_s=last["end_s"], top=5)
    nearest = np.abs(hits[["start_s"]].to_numpy() - truth["start_s"].to_numpy()).argmin(axis=1)
    assert truth["label"][nearest].tolist() == [last["label"]] * 5
    assert last.name not in nearest
    assert np.diff(np.sort(hits["start_s"])).min() >= APART_S


def test_only_the_best_of_close_sounds_is_a_hit():
    boxes = np.array([[0.0], [1], [3.5], [4.5], [9]])
    assert best_apart(boxes, np.array([0.5, 0.9, 0.8, 0.7, 0.1]), 9).tolist() == [1, 3, 4]


def test_silence_is_no_example_and_has_no_hits():
    song, silence = aviary.soundscape(duration_s=5)[0], np.zeros(RATE)
    assert search(song, silence, rate=RATE).empty
    with pytest.raises(AudioError, match="no sound stands out"):
        search(silence, song, rate=RATE)
    with pytest.raises(UsageError):
        search(song, song, rate=RATE, start_s=2, end_s=1)
