"""`evaluate --model`, against answers that are counted by hand, by loops or by scikit-learn."""

import io
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soxr
from made_birds import RATE, put, song, trained, write_birds
from sklearn.metrics import average_precision_score

import dunnock
from dunnock.errors import LabelError, UsageError
from dunnock.evaluation.finished.tables import event_and_curve_rows
from dunnock.evaluation.finished.windows import Windows
from dunnock.evaluation.metrics import jackknife_interval
from dunnock.evaluation.precision import average_precision
from dunnock.evaluation.run import evaluate_fully
from dunnock.evaluation.tables.events import curve_points
from dunnock.labels.reading import read_labels
from dunnock.training.retraining import retrain
from dunnock.training.syllables import Syllables

MARKUP = "<b>owl</b>"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return trained("species", tmp_path_factory.getbasetemp())


@pytest.fixture
def labels(tmp_path):
    """Each recording has `low` in its first window and `high` in its second, and some labels say otherwise."""
    rows = []
    for take, names in enumerate([("low", "high"), ("low", "high"), ("low", "low"), (MARKUP, "high")]):
        pause = np.random.default_rng(take).normal(0, 0.002, RATE)
        put(tmp_path / f"{take}.wav", np.r_[song("low", seed=take), pause, song("high", seed=take + 10), pause[::-1]])
        rows += [(f"{take}.wav", start_s, start_s + 1.6, name) for start_s, name in zip((0.2, 3.6), names, strict=True)]
    pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"]).to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path / "labels.csv"


def test_the_command_counts_each_class_and_says_what_the_model_lacks(cli, saved, labels, tmp_path):
    outcome = cli("evaluate", labels, "--model", saved[1], "--report", tmp_path / "page.html")
    events = pd.read_csv(io.StringIO(outcome.out))
    assert outcome.status == 0 and f"no class for 1 of the labels, which count as missed: {MARKUP}" in outcome.err
    assert events[["scope", "true", "found", "hits"]].to_numpy().tolist() == [
        *(["class", 1, 0, 0], ["class", 3, 4, 3], ["class", 4, 4, 3]),
        *(["pooled", 8, 8, 6], ["shared", 7, 8, 6]),
    ]
    assert events["model_classes"][:3].fillna("").tolist() == ["", "high", "low"]
    assert (events["recall_low"] <= events["recall"]).all() and (events["recall"] <= events["recall_high"]).all()
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert MARKUP not in page and "&lt;b&gt;owl" in page and "no such class" in page
    assert page.count('data-sound="data:audio') == 3 and "Missed low" in page and "Named high" in page


def test_mistakes_read_back_as_labels_and_models_stand_side_by_side(cli, saved, labels, tmp_path):
    cli("evaluate", labels, "--model", saved[1], "--table", "mistakes", "-o", tmp_path / "wrong.csv")
    wrong = read_labels(tmp_path / "wrong.csv")
    assert sorted(
        zip([Path(file).stem for file in wrong["file"]], wrong["label"], wrong["not_label"], strict=True)
    ) == [*(("2", "low", ""), ("2", "other", "high"), ("3", MARKUP, ""), ("3", "other", "low"))]
    both = json.loads(cli("evaluate", labels, "--model", saved[1], saved[1], "--threshold", 1, "--json").out)
    first, second = (row for row in both["events"] if row["scope"] == "pooled")
    assert both["format_version"] == 1 and first["model"] != second["model"] and first["found"] == 0 < first["ap"]
    assert first["ap_gain"] is None and second["ap_gain"] == second["ap_gain_low"] == second["ap_gain_high"] == 0


def test_recordings_are_the_level_of_labels_without_times_and_arrays_keep_their_names(saved):
    table = pd.DataFrame({"file": [song("low"), song("high", seed=1), song("high", seed=2)]})
    result = evaluate_fully(table.assign(label=["low", "high", "low"]), model=saved[0], rate=RATE)
    assert result.events[["level", "true", "found", "hits"]].iloc[-1].tolist() == ["recording", 3, 3, 2]
    assert result.mistakes["file"].tolist() == ["array[2]"] * 2


def test_an_unreadable_recording_counts_as_missed(cli, saved, labels, tmp_path):
    (tmp_path / "0.wav").write_bytes(b"not sound")
    outcome = cli("evaluate", labels, "--model", saved[1])
    assert outcome.status == 1 and pd.read_csv(io.StringIO(outcome.out))[["true", "hits"]].iloc[-1].tolist() == [7, 4]


@pytest.mark.parametrize(("name", "rate", "gain"), [("a.wav", RATE, 1), ("a.flac", 16_000, 0.3), ("a.mp3", 32_000, 1)])
def test_training_sound_is_refused_under_any_name_rate_or_format(saved, tmp_path, name, rate, gain):
    copy = put(tmp_path / name, gain * soxr.resample(song("low", seed=101), RATE, rate), rate)
    table = pd.DataFrame({"file": [put(tmp_path / "new.wav", song("low")), copy], "label": "low"})
    with pytest.raises(LabelError, match=f"trained on the sound of 1 of these 2 recordings, such as .*{name}"):
        dunnock.evaluate(table, model=saved[1])


def test_a_refitted_model_and_an_older_one_know_their_training_sound(tmp_path, tmp_path_factory):
    model, table = trained("nn-mfcc", tmp_path_factory.getbasetemp())[0], write_birds(tmp_path)
    rows = Syllables.from_examples(model.examples, model.description)
    refitted = retrain(
        model, rows.take(np.arange(1)), rows.table[:0][["sound", *table.columns[1:3], "low_hz", "high_hz"]], list
    )
    assert len(refitted.examples.fingerprints()) == 6
    older = replace(model, examples=model.examples.with_fingerprints([]))
    with pytest.raises(LabelError, match="the sound of 6 of these 6"):
        dunnock.evaluate(table, model=older)
    notes = dunnock.evaluate(table, model=replace(model, examples=None)).attrs["notes"]
    assert any("its training sound would go unnoticed" in note for note in notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipe": "species"}, "--recipe is for scoring a recipe"),
        ({"folds": 3}, "--folds is for scoring a recipe"),
        ({"lat": 50, "lon": 8}, "for a ready-made model"),
        ({"quick": True}, "stands on BirdNET"),
        ({"level": "song"}, "expected window or recording"),
        ({"threshold": 2}, "from 0 to 1"),
        ({"model": []}, "one or more models"),
        ({"model": None, "week": 3}, "--week is for a finished model"),
    ],
)
def test_options_that_would_do_nothing_are_refused(saved, labels, options, cause):
    with pytest.raises(UsageError, match=cause):
        dunnock.evaluate(labels, **{"model": saved[0]} | options)


def test_labels_that_cannot_be_scored_are_refused(saved, labels):
    table = read_labels(labels)
    for wrong, cause in (({"label": "wren"}, "no model has a class"), ({"end_s": 9.0}, "lasts only 6.000 s")):
        with pytest.raises(LabelError, match=cause):
            dunnock.evaluate(table.assign(**wrong), model=saved[0])


@pytest.mark.parametrize("seed", range(8))
def test_windows_agree_with_a_loop_over_every_label(seed):
    rng = np.random.default_rng(seed)
    durations_s, is_full = pd.Series(rng.uniform(8, 20, 3), list("xyz")), bool(seed % 2)
    window_s = 3.0 if seed < 6 else math.inf
    table = pd.DataFrame(
        {"file": [*"xyz", *rng.choice(list("xyz"), 9)], "low_hz": np.nan, "high_hz": np.nan, "unit": 0}
    )
    table["label"] = ["a", "b", *rng.choice(["a", "b", "noise", "other", "unknown"], 10)]
    table["not_label"] = np.where(table["label"] == "other", "a", "")
    table["start_s"] = rng.uniform(0, table["file"].map(durations_s) - 1)
    table["end_s"] = np.minimum(table["start_s"] + rng.exponential(1.5, 12), table["file"].map(durations_s))
    windows = Windows(table, durations_s, window_s, is_full)
    assert (windows.table["end_s"] - windows.table["start_s"]).sum() == pytest.approx(durations_s.sum())
    for number, (file, start_s, end_s, _) in enumerate(windows.table.to_numpy()):
        held, near = set(), set()
        for own in table[table["file"] == file].itertuples():
            if min(end_s, own.end_s) - max(start_s, own.start_s) >= min(end_s - start_s, own.end_s - own.start_s) / 2:
                held.add(own.label)
            if own.start_s <= end_s + 0.5 and own.end_s >= end_s - window_s - 0.5:
                near.add(own.label)
        for column, name in enumerate("ab"):
            is_judged = is_full or bool(held & {"a", "b", "noise"}) or (name == "a" and "other" in held)
            assert windows.present[number, column] == (name in held)
            assert windows.absent[number, column] == (is_judged and not near & {name, "unknown"})


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_and_the_curve_agree_with_scikit_learn_and_with_counting(seed):
    rng = np.random.default_rng(seed)
    hit = rng.random(900) < 0.3
    found = pd.DataFrame({"hit": hit, "probability": (rng.random(900) ** np.where(hit, 1, 6)).round(3)})
    expected = average_precision_score(hit, found["probability"])
    assert average_precision(found["probability"], hit, hit.sum()) == pytest.approx(expected)
    assert average_precision(found["probability"], hit, 2 * hit.sum()) == pytest.approx(expected / 2)
    points = list(curve_points(hit.sum(), found))
    assert 50 < len(points) <= 100 and points[-1]["recall"] == 1
    for point in points:
        kept = hit[found["probability"] >= point["threshold"]]
        assert (point["precision"], point["recall"]) == pytest.approx((kept.mean(), kept.sum() / hit.sum()))


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([1.0, 2, 3, 4, 10])
    half = 2.776445 * values.std(ddof=1) / 5**0.5
    assert jackknife_interval(4, (values.sum() - values) / 4) == pytest.approx((4 - half, 4 + half))
    assert np.isnan(jackknife_interval(4, [4])).all()


def test_a_better_model_is_told_from_a_worse_one_and_not_from_its_equal():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"window": range(600), "unit": np.arange(600) // 20, "guess": "a", "named": True})
    hit = rng.random(600) < 0.3
    cells["verdict"] = np.where(hit, "hit", "false")
    skills = {"first": 0.4, "equal": 0.4, "worse": 0.1}
    judged = {name: cells.assign(probability=0.6 * rng.random(600) + skill * hit) for name, skill in skills.items()}
    truth = cells.loc[hit, ["window", "unit"]].assign(label="a")
    rows = event_and_curve_rows(truth, judged, {name: {"a": ["a"]} for name in skills}, 30, 0.9)
    first, equal, worse = (row for row, _ in rows if row["scope"] == "pooled")
    assert equal["ap_gain_low"] < 0 < equal["ap_gain_high"] and worse["ap_gain_high"] < 0
    assert worse["ap_low"] < worse["ap"] < worse["ap_high"] < first["ap_low"]
