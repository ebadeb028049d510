"""Describing once: what a survey keeps, and a second model over it."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from survey.reviewing import decide, tables_of

import dunnock
from dunnock.audio.reader import Reader
from dunnock.audio.writing import write_wav
from dunnock.store import journal
from dunnock.store.decisions import read_decisions
from dunnock.store.descriptions import files as store
from dunnock.survey.folder import Survey
from dunnock.survey.run import analyze
from dunnock.survey.running import update
from dunnock.survey.workers import analyser
from dunnock.synth.aviary import write_training_set
from dunnock.synth.voice import RATE


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("birds")
    write_training_set(folder, species=2, recordings=2)
    return folder


@pytest.fixture(scope="module")
def species_model(birds):
    return dunnock.train(birds)


@pytest.fixture(params=["rounded", "float32"])
def pair(request):
    """A model, and another that hears alike and answers otherwise."""
    first = request.getfixturevalue("species_model" if request.param == "rounded" else "model")
    return first, replace(first, classes=first.classes[::-1], threshold=0.3)


@pytest.fixture
def long_audio(audio, song, monkeypatch):
    """With a recording in two parts and several row groups, a song across a chunk's edge, and one with no sound."""
    monkeypatch.setattr(analyser, "PART_CHUNKS", 1)
    monkeypatch.setattr(store, "_GROUP_BYTES", 1000)
    write_wav(audio / "north/long.wav", np.roll(np.tile(song, 7), RATE), RATE)
    write_wav(audio / "south/dead.wav", np.zeros(RATE), RATE)
    return audio


def test_another_model_gives_the_rows_of_a_fresh_run_without_the_sound(pair, long_audio, tmp_path, jobs_done):
    first, second = pair
    options = {"keep_unknown": True, "timezone": "Europe/Berlin", "songs": True, "formats": "parquet"}
    survey = analyze(first, long_audio, tmp_path / "first", **options)
    decide(survey.folder, survey.detections().head(3), "noise")
    (tmp_path / "fresh").mkdir()
    shutil.copy(survey.folder / "decisions.sqlite", tmp_path / "fresh")
    analyze(second, long_audio, tmp_path / "fresh", **options)
    expected_first = tables_of(survey.folder)
    shutil.rmtree(long_audio)
    jobs_done.clear()

    following = analyze(second, survey.folder, tmp_path / "next")
    assert tables_of(following.folder) == tables_of(tmp_path / "fresh") != expected_first
    unrounded = (pd.read_parquet(tmp_path / name / "detections.parquet") for name in ("next", "fresh"))
    pd.testing.assert_frame_equal(*unrounded, check_exact=True)
    shutil.rmtree(survey.folder)
    third = analyze(first, following.folder, tmp_path / "third")
    assert (third.folder / "detections.csv").read_text() == expected_first["detections.csv"]
    assert len(read_decisions(third.folder)) == 3 and not jobs_done and not third.problems


def test_python_gets_what_the_model_heard(pair, long_audio, tmp_path, jobs_done):
    model = pair[0]
    survey = analyze(model, long_audio, tmp_path / "out", keep_unknown=True)
    assert (survey.hearing, survey.described_files) == (model.hearing, set(survey.files["file"]))
    long = str(long_audio / "north/long.wav")
    expected = Reader(model.hear, model.margin_s).read(long)[0]
    for chunks, wanted in (([long], expected), ({long: [1]}, expected[1:])):
        for (file, kept), heard in zip(survey.heard(chunks), wanted, strict=True):
            assert file == long
            np.testing.assert_equal(tuple(kept), tuple(heard))

    tables, values = zip(*survey.description_batches(), strict=True)
    boxes = pd.concat(tables, ignore_index=True)
    own = np.vstack([heard.described.values[heard.own] for heard in expected])
    np.testing.assert_array_equal(np.vstack(values)[boxes["file"] == long], own)
    found = boxes.sort_values("file", kind="stable")
    assert found["file"].tolist() == survey.detections()["file"].tolist()
    np.testing.assert_allclose(found["start_s"], survey.detections()["start_s"], atol=1e-6)
    assert pd.read_parquet(survey.folder / "descriptions")["own"].sum() == len(boxes)


def test_they_are_small(species_model, long_audio, tmp_path, jobs_done, monkeypatch):
    monkeypatch.setattr(store, "_GROUP_BYTES", 2**21)
    analyze(species_model, long_audio, tmp_path / "out")
    kept, sound = (
        sum(each.stat().st_size for each in files)
        for files in (tmp_path.glob("out/descriptions/*"), long_audio.glob("*/*"))
    )
    assert kept < 0.05 * sound


def test_an_interrupted_run_keeps_each_description_once(model, long_audio, tmp_path, jobs_done, monkeypatch):
    whole = analyze(model, long_audio, tmp_path / "whole")
    monkeypatch.setattr(update, "FILE_BYTES", 1)
    for victim, method, calls in ((journal.Journal, "add_part", 2), (journal.Journal, "drop_staged", 0)):
        real, left = getattr(victim, method), [calls]

        def interrupted(self, *arguments, real=real, left=left):
            self.commit()
            if (left.append(left.pop() - 1) or left[0]) < 0:
                raise KeyboardInterrupt
            real(self, *arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(victim, method, interrupted)
            analyze(model, long_audio, tmp_path / "out")
    analyze(model, long_audio, tmp_path / "out")
    kept = (pd.read_parquet(folder / "descriptions") for folder in (whole.folder, tmp_path / "out"))
    pd.testing.assert_frame_equal(*(each.sort_values(list(each.columns[:6]), ignore_index=True) for each in kept))


def test_a_model_that_hears_differently_reads_the_sound(cli, species_model, model_file, audio, tmp_path, jobs_done):
    survey = analyze(species_model, audio, tmp_path / "first")
    decide(survey.folder, survey.detections().head(2))
    away = audio.rename(tmp_path / "away")
    outcome = cli("analyze", model_file, survey.folder, "-o", tmp_path / "next")
    assert outcome.status == 2 and "describes sound differently" in outcome.err and "none can be found" in outcome.err
    assert cli("analyze", model_file, survey.folder, away, "-o", tmp_path / "next").status == 0
    fresh = analyze(model_file, away, tmp_path / "fresh")
    pd.testing.assert_frame_equal(Survey(tmp_path / "next").detections(), fresh.detections())
    assert read_decisions(tmp_path / "next")["file"].tolist() == [fresh.files["file"][0]] * 2


def test_the_new_model_judges_the_sample_rate(model, song, tmp_path, jobs_done):
    write_wav(tmp_path / "audio/slow.wav", song[::2], RATE // 2)
    analyze(model, tmp_path / "audio", tmp_path / "first")
    for number, high in enumerate([1, len(model.classes)]):
        bands_hz = model.class_bands_hz.copy()
        bands_hz[:high] = RATE
        other = replace(model, class_bands_hz=bands_hz)
        fresh = analyze(other, tmp_path / "audio", tmp_path / f"fresh-{number}")
        following = analyze(other, tmp_path / "first", tmp_path / f"next-{number}")
        assert tables_of(following.folder) == tables_of(fresh.folder)
        assert following.problems == fresh.problems != []


def test_an_option_turns_them_off(cli, model_file, model, audio, tmp_path, jobs_done):
    cli("analyze", model_file, audio / "north", "-o", tmp_path / "out", "--no-descriptions")
    survey = analyze(model_file, audio, tmp_path / "out")
    assert survey.hearing is None and not list(survey.heard()) and not (survey.folder / "descriptions").exists()
    jobs_done.clear()
    assert "keeps no descriptions" in cli("analyze", model_file, survey.folder, "-o", tmp_path / "next").err
    assert len(jobs_done) == 2


def test_a_description_with_a_row_for_each_frame_is_not_kept(birds, audio, tmp_path, jobs_done):
    write_wav(audio / "a-dead-one.wav", np.zeros(RATE), RATE)
    survey = analyze(dunnock.train(birds, recipe="gmm-mfcc"), audio, tmp_path / "out")
    assert survey.hearing is None


def test_damaged_descriptions_are_made_again_from_the_sound(model, audio, tmp_path, jobs_done):
    survey = analyze(model, audio, tmp_path / "first")
    (path,) = survey.folder.glob("descriptions/*.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    following = analyze(model, survey.folder, tmp_path / "next")
    assert tables_of(following.folder) == tables_of(survey.folder) and len(jobs_done) == 4
    assert len(following.described_files) == 2


def test_later_decisions_are_carried_once_and_overrule_nothing_newer(model, audio, tmp_path, jobs_done):
    first = analyze(model, audio, tmp_path / "first")
    found = first.detections()
    decide(first.folder, found[:1], "a")
    analyze(model, first.folder, tmp_path / "next")
    decide(tmp_path / "next", found[:1], "b")
    decide(first.folder, found[1:2], "c")
    for _ in range(2):
        analyze(model, first.folder, tmp_path / "next")
        assert read_decisions(tmp_path / "next")["label"].tolist() == ["b", "c"]


def test_a_survey_can_be_read_and_reviewed_while_a_run_writes_it(model, audio, tmp_path, jobs_done):
    found = analyze(model, audio, tmp_path / "first").detections()
    with journal.open_journal(tmp_path / "first") as running:
        running.mark_tables_stale()
        decide(tmp_path / "first", found[:1])
        assert dunnock.summarize(tmp_path / "first").sites()["confirmed"].sum() == 1
        assert analyze(model, tmp_path / "first", tmp_path / "next").detections().equals(found)


def test_a_worker_does_without_pandas(species_model, audio, tmp_path):
    species_model.save(tmp_path / "model")
    script = """
import pathlib, sys
from dunnock.survey.workers.analyser import Analyser, Job
outcome = Analyser(pathlib.Path(sys.argv[1]).read_bytes(), None, False, lambda: None)(Job(sys.argv[2]))
print(outcome.part.status, "pandas" in sys.modules)
"""
    arguments = tmp_path / "model", audio / "north/20250503_035955.WAV"
    assert subprocess.check_output([sys.executable, "-c", script, *arguments], text=True) == "ok False\n"
