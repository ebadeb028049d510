import inspect
import io
import json
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.writing import write_wav
from dunnock.detect.energy import EnergyDetector
from dunnock.errors import UsageError
from dunnock.evaluation.run import evaluate_fully
from dunnock.evaluation.splits import cross_validation
from dunnock.evaluation.tables.background import background_control
from dunnock.store.examples import gather_examples
from dunnock.training.extraction.noise import Noise
from dunnock.training.recipes import DEFAULT_RECIPE, get_recipe
from dunnock.view.evaluation.figures import earlier_plots, save_plots
from dunnock.view.evaluation.report import write_evaluation_report
from dunnock.view.evaluation.rows import confusion_matrices, worst_classes
from dunnock.view.evaluation.tables import text_tables
from dunnock.view.evaluation.terminal import show_evaluation

RATE = 22050
ODD = "[red]<b>$x$\x1b[2J"
PITCHES_HZ = {"low": 2000, "mid": 3000, ODD: 4500}
QUICK = {"recipe": "nn-mfcc", "background": False}


def write_takes(folder, *, takes=4, hum=False):
    """Whistles with their boundaries. The very first is sung at another class's pitch."""
    rng, rows = np.random.default_rng(0), []
    time_s = np.arange(round(0.1 * RATE)) / RATE
    for number, (label, pitch_hz) in enumerate(PITCHES_HZ.items()):
        for take in range(takes):
            samples = 0.002 * rng.standard_normal(2 * RATE)
            samples += hum * 0.01 * np.sin(2 * np.pi * (300 + 300 * number) * np.arange(2 * RATE) / RATE)
            file = folder / f"{number}-{take}.wav"
            for start_s in np.arange(0.2, 1.7, 0.25):
                hz = 3000 if (label, take, start_s) == ("low", 0, 0.2) else pitch_hz * rng.uniform(0.97, 1.03)
                first = round(start_s * RATE)
                samples[first : first + len(time_s)] += 0.3 * np.hanning(len(time_s)) * np.sin(2 * np.pi * hz * time_s)
                rows.append((str(file.resolve()), start_s, start_s + 0.1, label, take % 2))
            write_wav(file, samples, RATE)
    return pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label", "fold"])


def whole_files(timed):
    return timed.drop_duplicates("file").drop(columns=["start_s", "end_s"])


def pooled(scores, level):
    return scores[(scores["scope"] == "pooled") & (scores["level"] == level)]


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    return write_takes(tmp_path_factory.mktemp("takes"))


@pytest.fixture(scope="module")
def everything(timed, tmp_path_factory):
    noise = tmp_path_factory.mktemp("noise") / "rumble.wav"
    write_wav(noise, np.convolve(np.random.default_rng(1).normal(0, 0.02, 4 * RATE), np.ones(4), "same"), RATE)
    options = {"noise": noise, "snr_db": [10, -5], "components": [1, 2], "tonal": True, "fully_annotated": True}
    return evaluate_fully(timed, recipe=["gmm-mfcc", "nn-mfcc"], **options)


@pytest.mark.parametrize("recipe", [DEFAULT_RECIPE, "gmm-tonal"])
def test_recordings_are_scored_as_train_and_identify_would(timed, recipe):
    data = whole_files(timed)
    result = evaluate_fully(data, recipe=recipe, background=False)
    right = []
    for fold, held in data.groupby("fold"):
        model = dunnock.train(data[data["fold"] != fold], recipe=recipe)
        scored = result.recordings.set_index("file").loc[held["file"]]
        best = model.identify(held["file"], threshold=0)
        assert list(scored["guess"]) == list(best["label"])
        right += list(best["label"].to_numpy() == held["label"].to_numpy())
        np.testing.assert_allclose(scored["probability"], best["probability"], rtol=1e-5)
        assert list(scored["named"]) == list(model.identify(held["file"])["label"] != "unknown")
    assert pooled(result.scores, "recording")["accuracy"].item() == np.mean(right)


def test_events_are_those_that_analyze_gives(timed):
    train, test = timed[timed["fold"] == 1], timed[timed["fold"] == 0]
    result = evaluate_fully(train, test=test, fully_annotated=True, recipe="svm-mfcc")
    found = dunnock.train(train, recipe="svm-mfcc", fully_annotated=True).analyze(test["file"].unique())
    events = result.events[result.events["scope"] == "class"].set_index("label")
    assert events["found"].to_dict() == found["label"].value_counts().to_dict()
    assert events["true"].to_dict() == dict.fromkeys(PITCHES_HZ, 12)
    assert pooled(result.scores, "syllable")["accuracy"].item() == 35 / 36
    assert result.mistakes[["label", "guess", "start_s"]].to_numpy().tolist() == [["low", "mid", 0.2]]


def test_silent_and_unreadable_recordings_count_as_wrong(timed, tmp_path):
    write_wav(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    (tmp_path / "broken.wav").write_bytes(b"not sound")
    extra = pd.DataFrame({"file": [str(tmp_path / "silent.wav"), str(tmp_path / "broken.wav")], "label": "low"})
    scores = dunnock.evaluate(pd.concat([whole_files(timed), extra.assign(fold=0)]), recipe="svm-mfcc")
    recordings = scores[scores["level"] == "recording"].set_index(["scope", "label"])
    assert recordings.loc[("pooled", ""), "accuracy"] == pytest.approx(12 / 14)
    assert recordings.loc[("class_mean", ""), "accuracy"] == pytest.approx((4 / 6 + 2) / 3)
    assert pooled(scores, "syllable")["count"].item() == 72 + 2
    assert [problem.status for problem in scores.attrs["problems"]] == ["failed"]


def test_a_recording_with_two_labels_may_take_either(timed):
    data = whole_files(timed)
    train, test = data[data["fold"] == 0], data[data["fold"] == 1]
    second = test[test["label"] == "mid"].assign(label="low")
    scores = dunnock.evaluate(train, test=pd.concat([second, test]), recipe="svm-mfcc", background=False)
    assert scores[scores["scope"] == "pooled"][["count", "accuracy"]].to_numpy().tolist() == [[6, 1], [36, 1]]


def test_a_window_label_makes_no_false_alarm_of_its_syllables(timed):
    windows = timed[timed["fold"] == 1].drop_duplicates("file").assign(start_s=0.0, end_s=2.0)
    result = evaluate_fully(timed[timed["fold"] == 0], test=windows, recipe="gmm-mfcc", fully_annotated=True)
    assert result.events[["true", "found", "hits"]].iloc[-1].tolist() == [6, 6, 6]
    assert pooled(result.scores, "syllable")["count"].item() == 36


def test_a_song_label_over_its_own_syllable_labels_adds_no_question(timed):
    test = timed[timed["fold"] == 1]
    songs = test.drop_duplicates("file").assign(start_s=0.0, end_s=2.0)
    scores = dunnock.evaluate(timed[timed["fold"] == 0], test=pd.concat([test, songs]), **QUICK)
    assert pooled(scores, "syllable")["count"].item() == 36


def test_labels_with_no_link_to_the_sound_score_near_chance(timed):
    data = whole_files(timed).assign(label=["x", "y", "y", "x"] * 3)
    assert pooled(dunnock.evaluate(data, **QUICK), "syllable")["accuracy"].item() < 0.7


def test_test_data_of_strangers_only(timed):
    data = whole_files(timed)
    result = evaluate_fully(data[data["label"] != ODD], test=data[data["label"] == ODD], recipe="nn-mfcc")
    assert result.scores.empty and result.background.empty
    assert result.summary["strangers_named"].item() == result.recordings["named"].mean()
    show_evaluation(result, Console(file=io.StringIO()))


@dataclass(frozen=True)
class Counting(EnergyDetector):
    heard = Counter()  # noqa: RUF012

    def detect(self, clip):
        self.heard[clip.samples.tobytes()] += 1
        return super().detect(clip)


def test_work_does_not_grow_with_the_folds(timed):
    data = whole_files(timed).drop(columns="fold")
    evaluate_fully(data, recipe=replace(get_recipe("nn-mfcc"), detector=Counting()), folds=4, background=False)
    assert list(Counting.heard.values()) == [2] * 12  # Once to train and once to test.


def test_a_detector_that_learns_never_sees_held_out_boundaries(timed):
    seen = []

    class Learning(EnergyDetector):
        def fitted(self, annotated, *, fully_annotated):
            seen.append({clip.samples.tobytes() for clip, _ in annotated})
            return self

    evaluate_fully(timed, recipe=replace(get_recipe("nn-mfcc"), detector=Learning()), background=False)
    assert [len(clips) for clips in seen] == [6, 6] and seen[0].isdisjoint(seen[1])


def test_noisy_models_are_those_that_train_gives(timed, monkeypatch):
    from dunnock.evaluation import trials

    models, parts, fit, add = [], Counter(), trials.fit_prepared, Noise.added_to
    monkeypatch.setattr(
        trials, "fit_prepared", lambda *given, **named: models.append(fit(*given, **named)) or models[-1]
    )
    monkeypatch.setattr(Noise, "added_to", lambda noise, *a, **k: parts.update([noise.part]) or add(noise, *a, **k))
    evaluate_fully(timed, noise="white", snr_db=[0], **QUICK)
    assert parts == {"train": 12, "test": 12}
    for (model, _), options in zip(models, [{}, {"noise": "white", "snr_db": [0]}], strict=False):
        trained = dunnock.train(timed[timed["fold"] == 1], recipe="nn-mfcc", **options)
        pd.testing.assert_frame_equal(model.analyze(timed["file"][0]), trained.analyze(timed["file"][0]))


def test_noise_and_component_trials(everything):
    scores = pooled(everything.scores, "syllable")
    assert len(scores) == 3 * 3 * 3 and set(scores["count"]) == {72}
    noisy = scores[(scores["components"] == 2) & (scores["snr_db"] == -5)].set_index("training")["accuracy"]
    assert noisy["matched"] > 0.9 and noisy["matched"] > noisy["standard"]


def test_background_control(everything, tmp_path):
    assert not everything.background["above_chance"].item()
    result = evaluate_fully(write_takes(tmp_path, hum=True), recipe="nn-mfcc")
    assert result.background["accuracy"].item() == 1
    assert result.notes[-1].startswith("The site gives the answer away")


def test_recordings_cut_around_a_syllable_have_no_background_to_give_the_answer_away(timed, tmp_path):
    cut = timed.assign(file=[str(tmp_path / f"{row}.wav") for row in timed.index])[["file", "label"]]
    for label, file in zip(timed.itertuples(), cut["file"], strict=True):
        write_wav(file, read_clip(label.file, start_s=label.start_s, end_s=label.end_s).samples, RATE)
    assert background_control(cross_validation(gather_examples(cut))) is None


def test_the_tree_first_joins_neighbouring_pitches(everything):
    for _, tree in everything.tree.groupby("recipe"):
        assert set(tree["label"][tree["parent"] == 3]) in ({"low", "mid"}, {"mid", ODD})
        assert tree["parent"].isna().tolist() == [False] * 4 + [True]


def test_tables_and_matrices_put_the_worst_class_first(everything):
    for _, _, counts in confusion_matrices(everything):
        right = np.diag(counts) / counts.sum(axis=1)
        assert right.is_monotonic_increasing and right.iloc[0] < right.iloc[-1]
    syllables = next(table for table in text_tables(everything) if table.title.startswith("Syllables named"))
    means = [float(row[2]) + float(row[4]) for row in syllables.rows]
    assert means == sorted(means) and syllables.totals[0][0] == "Overall, pooled"


def test_a_large_matrix_keeps_every_count_of_its_worst_classes():
    counts = pd.DataFrame(np.random.default_rng(0).integers(9, size=(50, 51)))
    shown = worst_classes(counts, 20)
    assert shown.shape == (20, 21) and shown.sum(axis=1).equals(counts[:20].sum(axis=1))


def test_the_mistakes_about_whole_recordings_are_the_misnamed_recordings(timed):
    data = whole_files(timed)
    data.loc[data.index[-1], "label"] = "low"
    result = evaluate_fully(data, recipe="gmm-mfcc", background=False)
    wrong, columns = result.recordings.query("label != guess"), ["file", "label", "guess", "probability"]
    assert len(wrong) and sorted(result.mistakes[columns].to_numpy().tolist()) == wrong[columns].to_numpy().tolist()
    assert result.mistakes["start_s"].notna().all()


def test_each_group_is_left_out_in_turn_whatever_the_fold_column(timed, monkeypatch):
    from dunnock.evaluation import trials

    data, left_out, fit = timed.assign(group=timed["file"].str[-5]), [], trials.fit_prepared

    def watched(recipe, syllables, *rest):
        left_out.append({*data["group"]} - {*syllables.table["group"]})
        return fit(recipe, syllables, *rest)

    monkeypatch.setattr(trials, "fit_prepared", watched)
    scores = dunnock.evaluate(data, leave_one_group_out=True, **QUICK)
    assert left_out == [{"0"}, {"1"}, {"2"}, {"3"}] and pooled(scores, "syllable")["count"].item() == 72


def test_a_chunk_with_long_labels_and_unlabelled_sound_is_searched_once(timed):
    Counting.heard.clear()
    songs = timed.drop_duplicates("file").assign(start_s=0.0, end_s=1.0)
    dunnock.train(songs, recipe=replace(get_recipe("nn-mfcc"), detector=Counting()), fully_annotated=True)
    assert list(Counting.heard.values()) == [1] * 12


def test_json_is_strict_and_complete(everything):
    document = json.loads(everything.to_json(), parse_constant=pytest.fail)
    assert all(len(document[name]) == len(table) > 0 for name, table in everything.tables.items())
    assert document["scores"][0]["snr_db"] is None and document["scores"][0]["label"] == ODD


def test_labels_stay_text_on_screen(everything):
    screen = Console(file=io.StringIO(), width=100)
    show_evaluation(everything, screen)
    assert "[red]<b>$x$" in screen.file.getvalue() and "\x1b" not in screen.file.getvalue()
    assert "gmm-mfcc ×2, mismatched" in screen.file.getvalue()


def test_many_recipes_on_a_narrow_screen_lose_no_figure(everything):
    def nine(table):
        own = table[table["recipe"] == "nn-mfcc"]
        return pd.concat([own.assign(recipe=f"recipe{n}", accuracy=n / 10) for n in range(9)], ignore_index=True)

    screen = Console(file=io.StringIO(), width=60)
    show_evaluation(replace(everything, scores=nine(everything.scores), summary=nine(everything.summary)), screen)
    lines = [line.split()[2:] for line in screen.file.getvalue().splitlines() if line.startswith("Overall, pooled")]
    shares = [f"{10 * n}.0" for n in range(9)]
    assert [figure for line in lines for figure in line] == ["12", *shares, "72", *shares]
    assert "…" not in screen.file.getvalue()


def test_plots_and_report(everything, tmp_path):
    names = {path.stem for path in save_plots(everything, tmp_path)}
    assert {
        "confusion-nn-mfcc",
        "tree-nn-mfcc",
        "precision-recall",
        "noise-syllables",
        "components-syllables",
        "tonal-roc",
    } <= names
    (tmp_path / "photo.png").touch()
    assert {path.stem for path in earlier_plots(tmp_path)} == names
    write_evaluation_report(everything, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count('class="panels') + page.count('class="confusion"') == len(names) and "nn-mfcc recipe" in page
    assert "low, taken for mid" in page and "data:audio/mpeg" in page
    assert "[red]&lt;b&gt;" in page and "<b>" not in page


def test_command_line(cli, timed, tmp_path):
    manifest = tmp_path / "labels.csv"
    timed.to_csv(manifest, index=False)
    piped = cli("evaluate", manifest, "--recipe", "nn-mfcc", "svm-mfcc")
    assert piped.status == 0 and "Cross-validation in 2 folds" in piped.err
    assert list(pooled(pd.read_csv(io.StringIO(piped.out)), "syllable")["recipe"]) == ["nn-mfcc", "svm-mfcc"]
    assert len(json.loads(cli("evaluate", manifest, "--recipe", "nn-mfcc", "--json").out)["events"]) == 4
    assert cli("evaluate", manifest, "--recipe", "nn-mfcc", "--table", "background").out.startswith("count,accuracy")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--test", "copy.csv"], 1, "overlaps the training data"),
        (["--components", 2], 2, "gmm recipes"),
        (["--leave-one-group-out", "--folds", 3], 2, "only one of"),
        (["--precision", 90], 2, "at most 1"),
        (["--noise", "pink"], 2, "expected 'white'"),
        (["--feature-weights"], 2, "no setting feature_weights in nn-mfcc"),
        (["--report", "labels.csv", "--force"], 2, "ends in .html"),
        (["-o", "copy.csv"], 2, "already exists"),
        (["--plots", "labels.csv"], 2, "not a folder"),
        (["--plots", "labels.csv/figures"], 2, "not a folder"),
    ],
)
def test_command_line_refusals(cli, timed, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    timed.to_csv("labels.csv", index=False)
    shutil.copy("labels.csv", "copy.csv")
    outcome = cli("evaluate", "labels.csv", "--recipe", "nn-mfcc", *arguments)
    assert (outcome.status, outcome.out) == (status, "") and message in outcome.err


def test_evaluate_shows_every_option_and_passes_it_on(monkeypatch):
    parameters = inspect.signature(dunnock.evaluate).parameters
    assert parameters == inspect.signature(evaluate_fully).parameters
    given, passed = {name: object() for name in [*list(parameters)[1:-1], "costs"]}, {}
    result = SimpleNamespace(main_table=pd.DataFrame(), notes=(), problems=())
    monkeypatch.setattr("dunnock.evaluation.run.evaluate_fully", lambda _, **options: passed.update(options) or result)
    dunnock.evaluate("data", **given)
    assert passed == given


def test_numpy_numbers_and_generators_give_what_plain_options_do(timed):
    data, fixed = timed.drop(columns="fold"), {"background": False}
    plain = {"recipe": ["gmm-mfcc"], "components": 2, "folds": 2, "seed": 3, "snr_db": [5], "precision": 0.75}
    numpy = {"components": np.int64(2), "folds": np.int8(2), "seed": np.uint8(3), "precision": np.float32(0.75)}
    numpy |= {"recipe": iter(["gmm-mfcc"]), "snr_db": iter(np.float32([5])), "channel": np.int64(1)}
    assert evaluate_fully(iter([data]), **numpy, **fixed).to_json() == evaluate_fully(data, **plain, **fixed).to_json()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random_state": 7}, "give seed="),
        ({"components": np.array([2, 4]), "n_components": 8}, "not both"),
        ({"components": np.linspace(1, 2, 3)}, "for components, got 1.5"),
        ({"folds": 2.5}, "for folds"),
        ({"seed": -1}, "for seed"),
    ],
)
def test_an_option_that_would_be_ignored_or_rounded_is_refused(timed, options, message):
    with pytest.raises(UsageError, match=message):
        dunnock.evaluate(timed, recipe="gmm-mfcc", **options)
