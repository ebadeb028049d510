import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from made_birds import PITCH_HZ, put, song, trained, write_birds
from survey.reviewing import decide

import dunnock
from dunnock.errors import ModelError
from dunnock.labels.reading import read_labels
from dunnock.model.examples import Examples
from dunnock.review.learning.active_learning import active_learning_queue, rescored
from dunnock.review.learning.models import latest_model, trained_on
from dunnock.review.learning.run import learn
from dunnock.store.decisions import read_decisions, undo_decisions
from dunnock.survey.hits import learned_searches
from dunnock.training.syllables import CLEAN, REVIEWED, Syllables

BIRDS = {**PITCH_HZ, "middle": 4000}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A survey of three birds by a model of two. Its classifier is small, so that fitting is quick."""
    folder = tmp_path_factory.mktemp("secret-site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PITCH_HZ, "middle", BIRDS["middle"])
        for number, bird in enumerate(list(BIRDS) * 3):
            put(folder / "audio" / f"{bird}-{number // 3}.wav", song(bird, seed=number))
        put(folder / "example.wav", song("middle", seed=50))
    noise = put(tmp_path_factory.mktemp("secret-noise") / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 99_000))
    birds = write_birds(tmp_path_factory.mktemp("secret-birds"))
    model = dunnock.train(birds.assign(group=birds["file"]), noise=noise, snr_db=20, centres=200, max_dimensions=40)
    dunnock.analyze(model, folder / "audio", folder / "survey", threshold=0, workers=1)
    return folder


@pytest.fixture
def survey(analysed, tmp_path):
    return dunnock.Survey(shutil.copytree(analysed, tmp_path / "copy") / "survey")


def sounds(survey, name):
    table = survey.detections()
    return table[table["file"].str.endswith(f"{name}.wav")]


def examples(path):
    model = dunnock.load_model(path)
    return Syllables.from_examples(model.examples, model.description)


def reviewed(path):
    table = examples(path).table
    return table[table["source"] == REVIEWED]


def named(path, home, name):
    return set(dunnock.load_model(path).analyze(home / "audio" / f"{name}.wav")["label"])


def test_a_new_class_is_learned_without_any_audio_and_the_old_ones_and_the_settings_stay(survey, tmp_path, cli):
    decide(survey.folder, sounds(survey, "middle-0"), "middle")
    audio, before = survey.folder.parent / "audio", survey.model_path.read_bytes()
    audio.rename(tmp_path / "away")
    assert cli("learn", survey.folder).status == 0
    (tmp_path / "away").rename(audio)
    new = survey.folder / "model-2.dunnock"
    assert latest_model(survey) == new and survey.model_path.read_bytes() == before
    assert [named(new, survey.folder.parent, f"{bird}-2") for bird in BIRDS] == [{bird} for bird in BIRDS]
    assert dunnock.load_model(new).scorer.centres.shape == (200, 40)
    assert cli("learn", survey.folder, "-o", new).status == 2


def test_a_decision_counts_once_and_as_it_stands(survey, tmp_path):
    first, second, third = (sounds(survey, name) for name in ("low-0", "low-1", "middle-0"))
    decide(survey.folder, first)
    decide(survey.folder, second)
    undone = decide(survey.folder, third, "mistake")
    steps = []
    learn(survey, progress=lambda step, done: steps.append(done))
    assert len(steps) > 2 and steps == sorted(steps)
    undo_decisions(survey.folder, undone)
    once = learn(survey)
    assert once.name == "model-3.dunnock" and set(reviewed(once)["label"]) == {"low"}

    later = dunnock.analyze(once, survey.folder, survey.folder.with_name("next"), workers=1)
    assert trained_on(later, read_decisions(later.folder)).all()
    assert not trained_on(survey, read_decisions(survey.folder)).any()
    twice = learn(later)
    np.testing.assert_array_equal(examples(twice).values, examples(once).values)
    np.testing.assert_array_equal(examples(twice).table["weight"], examples(once).table["weight"])

    decide(later.folder, first, "noise")
    decide(later.folder, second, "", verdict="cleared")
    assert reviewed(learn(later))["label"].tolist() == ["noise"] * len(first)


def test_decisions_that_train_was_given_are_not_counted_again(survey, tmp_path):
    rows = sounds(survey, "middle-0")
    decide(survey.folder, rows, "mistake")
    model = dunnock.train([write_birds(tmp_path / "birds", takes=1), survey.folder], centres=200, max_dimensions=40)
    later = dunnock.analyze(model, survey.folder, tmp_path / "next", workers=1)
    decide(later.folder, rows, "middle")
    assert dunnock.load_model(learn(later)).classes == ("high", "low", "middle")


def test_kept_descriptions_teach_what_the_sound_does_and_a_moved_box_is_heard_anew(survey):
    rows, moved = sounds(survey, "middle-0"), sounds(survey, "high-0").head(1)
    decide(survey.folder, rows, "middle")
    decide(survey.folder, moved, end_s=moved["end_s"] + 0.25)
    kept = learn(survey)
    shutil.rmtree(survey.folder / "descriptions")
    heard = learn(survey.folder)
    for path in (kept, heard):
        table = reviewed(path).query("copy == 'clean'")
        assert table["end_s"][table["label"] == "high"].tolist() == pytest.approx(moved["end_s"] + 0.25)
    both = map(examples, (kept, heard))
    a, b = (each.subset((each.table["label"] == "middle") & (each.table["copy"] == CLEAN)).values for each in both)
    assert len(a) == len(rows)
    np.testing.assert_allclose(a, b, atol=1.01 / 128)


def test_leaving_out_a_reviewed_box_is_a_failure_of_the_input(survey, tmp_path, cli):
    decide(survey.folder, sounds(survey, "middle-0"), "middle")
    decide(survey.folder, sounds(survey, "high-0").head(1))
    shutil.rmtree(survey.folder / "descriptions")
    (survey.folder.parent / "audio/high-0.wav").unlink()
    outcome = cli("learn", survey.folder)
    assert outcome.status == 1 and "Left out 1 reviewed box" in outcome.err
    assert "middle" in dunnock.load_model(latest_model(survey)).classes


def test_reviewed_hits_of_one_example_become_a_class(survey, tmp_path, cli):
    hits = tmp_path / "hits"
    example = survey.folder.parent / "example.wav"
    assert cli("search", example, survey.folder, "--label", "middle", "--top", 5, "-o", hits).status == 0
    table = read_labels(hits / "hits.csv")
    assert table["file"].str.contains("middle-").tolist() == [True] * 3 + [False] * 2
    decide(hits, table[:2], probability=np.nan)
    decide(hits, table[3:], "noise", probability=np.nan)
    new = learn(hits)
    # A rejected hit is not the class, but is still the bird that it was.
    names = [table["file"][row].rpartition("/")[2].removesuffix(".wav") for row in (2, 3, 4)]
    assert [named(new, survey.folder.parent, name) for name in names] == [{name.partition("-")[0]} for name in names]
    assert "middle" in dunnock.load_model(learn(survey)).classes
    alone = dunnock.train(hits, centres=200, max_dimensions=40)
    assert alone.training["counts"]["middle"]["recordings"] == 3
    shutil.rmtree(hits)
    assert not learned_searches(survey)


def test_the_queue_has_unnamed_and_varied_songs_and_none_that_is_decided(survey, tmp_path):
    strict = dunnock.analyze(survey.model_path, survey.folder, tmp_path / "strict", threshold=0.6, workers=1)
    table = strict.detections().rename(columns={"probability": "score"})
    queue = active_learning_queue(strict, table)
    boxes = survey.detections().drop_duplicates(["file", "start_s", "low_hz"])
    assert len(queue) == len(boxes) and (queue["row"] >= 0).sum() == len(table) < len(queue)
    listed = queue[queue["row"] >= 0]
    np.testing.assert_allclose(listed["start_s"], table["start_s"][listed["row"]], atol=1e-6)
    cards = queue.drop_duplicates("card")
    assert not queue.duplicated(["file", "start_s", "low_hz"]).any()
    birds = cards["file"].str.extract(r"(\w+)-\d.wav")[0].tolist()
    assert birds[0] == "middle" and len(set(birds[:3])) > 1
    decide(strict.folder, queue[queue["card"] == 0], "noise")
    assert len(active_learning_queue(strict, table)) == (queue["card"] > 0).sum()
    np.testing.assert_allclose(rescored(strict, table, strict.model_path), table["score"], atol=1e-4)


def test_a_model_holds_no_path_or_group(survey):
    decide(survey.folder, sounds(survey, "low-0"))
    path = learn(survey)
    with zipfile.ZipFile(path) as outer, zipfile.ZipFile(io.BytesIO(dunnock.load_model(path).examples.packed)) as inner:
        content = b"".join([outer.read("model.json"), *map(inner.read, inner.namelist())]).replace(b"\0", b"")
    assert b"reviewed" in content
    assert not [word for word in (b"secret", b".wav", b"pytest") if word in content]


def test_what_cannot_be_learned_from_says_what_to_do(survey, tmp_path, cli):
    assert "nothing to learn from yet" in cli("learn", survey.folder).err
    decide(survey.folder, sounds(survey, "low-0"))
    model = dunnock.load_model(survey.model_path)
    replace(model, examples=Examples(model.examples.packed[:-99])).save(survey.model_path, overwrite=True)
    with pytest.raises(ModelError, match="examples are damaged"):
        learn(survey)
    replace(model, examples=None).save(survey.model_path, overwrite=True)
    assert f"dunnock train DATA {survey.folder} -o" in cli("learn", survey.folder).err
    assert not list(survey.folder.glob("model-*"))


@pytest.mark.parametrize("recipe", ["syllables", "gmm-mfcc"])
def test_a_recipe_without_strangers_learns_from_the_decisions_alone(recipe, analysed, tmp_path, tmp_path_factory):
    model = trained(recipe, tmp_path_factory.getbasetemp())[0]
    survey = dunnock.analyze(model, analysed / "audio", tmp_path, keep_unknown=True, workers=1)
    decide(survey.folder, sounds(survey, "low-0"))
    decide(survey.folder, sounds(survey, "high-0"), "unknown")
    path = learn(survey)
    new = dunnock.load_model(path)
    assert new.hearing == model.hearing and set(examples(path).table["label"]) == set(PITCH_HZ)
    assert [new.training["counts"][bird]["recordings"] for bird in ("low", "high")] == [4, 3]
    assert [named(path, analysed, f"{bird}-2") for bird in PITCH_HZ] == [{bird} for bird in PITCH_HZ]
