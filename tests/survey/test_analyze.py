import os
import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from dunnock.audio.writing import encode, write_wav
from dunnock.errors import DunnockError, ModelError, UsageError
from dunnock.labels.reading import read_labels
from dunnock.store import journal
from dunnock.survey.exports import whole_files
from dunnock.survey.folder import Survey
from dunnock.survey.run import analyze
from dunnock.survey.workers import analyser
from dunnock.synth.voice import RATE


def assert_same(found, expected):
    """As far as the table's rounding allows."""
    assert len(found) == len(expected) > 0
    for name in ("file", "label", "time"):
        assert found[name].tolist() == expected[name].tolist()
    for name, tolerance in {
        "start_s": 1e-6,
        "end_s": 1e-6,
        "low_hz": 0.06,
        "high_hz": 0.06,
        "probability": 1e-4,
    }.items():
        np.testing.assert_allclose(found[name], expected[name], atol=tolerance, rtol=0)


@pytest.fixture
def minute_parts(monkeypatch):
    monkeypatch.setattr(analyser, "PART_CHUNKS", 1)


def test_the_command_writes_the_documented_tables(cli, model_file, model, audio, tmp_path, jobs_done, monkeypatch):
    (audio / "south/empty.wav").touch()
    write_wav(audio / "south/quiet.wav", np.zeros(RATE), RATE)
    outcome = cli("analyze", model_file, audio, "-o", tmp_path / "out", "--timezone", "Europe/Berlin")
    assert outcome.status == 1
    assert "empty.wav: the file is empty" in outcome.err
    header = (tmp_path / "out/detections.csv").read_text().splitlines()[0]
    assert header == "file,start_s,end_s,low_hz,high_hz,label,probability,time"
    files = pd.read_csv(tmp_path / "out/files.csv")
    assert list(files.columns[:4]) == ["file", "duration_s", "status", "message"]
    assert files["status"].tolist() == ["ok", "ok", "failed", "ok"]
    assert files["duration_s"].tolist() == [10, 10, 0, 1]
    assert files["time"][0] == "2025-05-03T03:59:55.000+02:00"
    expected = model.analyze(audio, timezone="Europe/Berlin")
    assert_same(Survey(tmp_path / "out").detections(), expected)
    monkeypatch.chdir("/")
    assert read_labels(tmp_path / "out/detections.csv")["file"].tolist() == expected["file"].tolist()


@pytest.mark.parametrize("kind", ["whole", "ends on a part", "overstated", "cut flac", "holed flac"])
def test_a_file_in_parts_gives_what_one_pass_gives(kind, model, song, tmp_path, jobs_done, minute_parts):
    path = tmp_path / ("long.flac" if "flac" in kind else "long.wav")
    content = encode(np.tile(song, 12 if kind == "ends on a part" else 19), RATE, path.suffix[1:])
    if kind in ("overstated", "cut flac"):
        content = content[: len(content) // 2]
    if kind == "holed flac":
        content = content[: len(content) // 2] + bytes(30_000) + content[len(content) // 2 + 30_000 :]
    path.write_bytes(content)
    survey = analyze(model, path, tmp_path / "out", keep_unknown=True)
    expected = model.analyze(path, keep_unknown=True)
    assert len(jobs_done) > 2
    assert_same(survey.detections(), expected)
    assert survey.problems == [(each.file, each.status, each.message) for each in expected.attrs["problems"]]
    assert bool(survey.problems) == ("flac" in kind)


def test_a_failure_late_in_a_file_leaves_none_of_its_rows(model, song, tmp_path, jobs_done, minute_parts):
    samples = np.tile(song, 8).astype("<f4")
    samples[-5] = np.nan
    header = struct.pack("<4sI8sIHHIIHH", b"RIFF", samples.nbytes + 36, b"WAVEfmt ", 16, 3, 1, RATE, 4 * RATE, 4, 32)
    (tmp_path / "nan.wav").write_bytes(header + struct.pack("<4sI", b"data", samples.nbytes) + samples.tobytes())
    survey = analyze(model, tmp_path / "nan.wav", tmp_path / "out", songs=True, formats=["parquet", "raven"])
    assert survey.files["status"].tolist() == ["failed"]
    assert survey.detections().empty


def test_an_interrupted_file_continues_from_its_parts(model, song, tmp_path, jobs_done, minute_parts, monkeypatch):
    write_wav(tmp_path / "long.wav", np.tile(song, 19), RATE)
    real = journal.Journal.add_part

    def fill_the_disk(self, file, number, part):
        if jobs_done[-1].part == 3:
            self._db.execute("PRAGMA max_page_count = 1")
            part = part._replace(predictions=bytes(100_000))
        real(self, file, number, part)
        self.commit()

    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "add_part", fill_the_disk)
        with pytest.raises(DunnockError, match="make room"):
            analyze(model, tmp_path / "long.wav", tmp_path / "out")
    jobs_done.clear()
    survey = analyze(model, tmp_path / "long.wav", tmp_path / "out")
    assert [job.part for job in jobs_done] == [3]
    assert_same(survey.detections(), model.analyze(tmp_path / "long.wav"))


def test_other_options_only_rewrite_the_tables(cli, model_file, model, audio, tmp_path, jobs_done):
    out = tmp_path / "out"
    assert cli("analyze", model_file, audio, "-o", out, "--songs").status == 0
    jobs_done.clear()
    assert "Nothing to do" in cli("analyze", model_file, audio, "-o", out, "--songs").err
    (out / "thresholds.csv").write_text(f"Label;Threshold\r\n{model.classes[0]};1,0\r\n{model.classes[1]};\r\n")
    outcome = cli("analyze", model_file, audio, "-o", out, "--threshold", 0.2, "--thresholds", out / "thresholds.csv")
    assert "only the tables are rewritten" in outcome.err
    assert not jobs_done
    limits = dict.fromkeys(model.classes, 0.2) | {model.classes[0]: 1.0}
    assert_same(Survey(out).detections(), model.analyze(audio, threshold=limits))
    # Though not asked for this time, it must not go stale.
    songs = read_labels(out / "songs.csv")
    assert songs["label"].tolist() == model.analyze(audio, threshold=limits, songs=True)["label"].tolist()
    assert model.classes[0] not in set(songs["label"])


def test_new_changed_and_failed_files_are_picked_up(model, audio, song, tmp_path, jobs_done):
    (audio / "north/bad.wav").write_text("not yet copied")
    analyze(model, audio, tmp_path / "out")
    write_wav(audio / "north/new.wav", song / 2, RATE)
    write_wav(audio / "south/20250503_035955.WAV", song[: 5 * RATE], RATE)
    jobs_done.clear()
    survey = analyze(model, audio, tmp_path / "out")
    assert [job.path.removeprefix(f"{audio}/") for job in jobs_done] == [
        "north/bad.wav",
        "north/new.wav",
        "south/20250503_035955.WAV",
    ]
    assert_same(survey.detections(), model.analyze(audio))


def test_other_inputs_add_to_earlier_results(cli, model_file, model, audio, tmp_path, jobs_done):
    expected = model.analyze(audio)
    cli("analyze", model_file, audio / "south", "-o", tmp_path / "out")
    # As when one memory card is swapped for the next; the name and size are the same, and the sound is not.
    shutil.rmtree(audio / "south")
    assert "1 file analysed earlier" in cli("analyze", model_file, audio / "north", "-o", tmp_path / "out").err
    assert_same(Survey(tmp_path / "out").detections(), expected)


@pytest.mark.parametrize("moved", ["audio", "out"])
def test_moving_a_folder_doubles_nothing(moved, model, audio, tmp_path, jobs_done):
    analyze(model, audio, tmp_path / "out")
    jobs_done.clear()
    (tmp_path / "disk").mkdir()
    places = {"audio": audio, "out": tmp_path / "out"} | {moved: (tmp_path / moved).rename(tmp_path / "disk" / moved)}
    survey = analyze(model, places["audio"], places["out"])
    assert not jobs_done
    assert_same(survey.detections(), model.analyze(places["audio"]))


def test_another_model_or_channel_is_refused(model, audio, tmp_path, jobs_done):
    analyze(model, audio, tmp_path / "out")
    before = (tmp_path / "out/detections.csv").read_bytes()
    with pytest.raises(UsageError, match="another model"):
        analyze(replace(model, threshold=0.123), audio, tmp_path / "out")
    with pytest.raises(UsageError, match="without --channel"):
        analyze(model, audio, tmp_path / "out", channel=1)
    assert (tmp_path / "out/detections.csv").read_bytes() == before


def test_a_mistake_does_not_spoil_the_folder(model, audio, tmp_path, jobs_done):
    (tmp_path / "wrong.dunnock").write_text("not a model")
    with pytest.raises(ModelError, match=r"wrong\.dunnock"):
        analyze(tmp_path / "wrong.dunnock", audio, tmp_path / "out")
    assert len(analyze(model, audio, tmp_path / "out", channel=2).problems) == 2
    assert not analyze(model, audio, tmp_path / "out").problems


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--threshold", "80"], "from 0 to 1"),
        (["--format", "excel"], "format among"),
        (["--timezone", "Mars/Olympus"], "time zone"),
        (["--timeout", "0"], "timeout"),
        (["--workers", "2", "--scheduler", "127.0.0.1:1"], "not both"),
    ],
)
def test_wrong_options_are_refused_before_any_work(options, cause, cli, model_file, audio, tmp_path, jobs_done):
    outcome = cli("analyze", model_file, audio, "-o", tmp_path / "out", *options)
    assert (outcome.status, jobs_done) == (2, [])
    assert cause in outcome.err


def test_a_users_files_are_never_replaced(model, audio, tmp_path, jobs_done):
    out = tmp_path / "out"
    out.mkdir()
    (out / "detections.csv").write_text("mine")
    with pytest.raises(UsageError, match="rename it"):
        analyze(model, audio, out)
    assert not jobs_done
    (out / "detections.csv").rename(out / "mine.csv")
    analyze(model, audio, out, formats="raven")
    edited, untouched = sorted(out.glob("raven/*/*"))
    edited.write_text("corrected in Raven")
    analyze(model, audio, out, formats="raven", threshold=1)
    assert edited.read_text() == "corrected in Raven"
    assert read_labels(untouched)["label"].isin(model.classes).sum() == 0
    with (out / "files.csv").open("a") as file:
        file.write("my note\n")
    with pytest.raises(UsageError, match=r"files\.csv"):
        analyze(model, audio, out)


def test_a_second_run_and_a_newer_journal_are_refused(model, audio, tmp_path):
    with journal.open_journal(tmp_path / "out"), pytest.raises(UsageError, match="in use by another run"):
        analyze(model, audio, tmp_path / "out")
    with closing(sqlite3.connect(tmp_path / "out/journal.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="newer Dunnock"):
        analyze(model, audio, tmp_path / "out")


def test_every_format_reads_back(model, audio, tmp_path, jobs_done):
    write_wav(audio / "south/quiet.wav", np.zeros(RATE), RATE)
    formats = ["raven", "audacity", "textgrid", "birdnet"]
    found = analyze(model, audio, tmp_path / "out", formats=[*formats, "parquet"]).detections()
    assert read_labels(tmp_path / "out/detections.parquet")["file"].tolist() == found["file"].tolist()
    north = found[found["file"].str.contains("north")]
    for name in formats:
        first, _, quiet = sorted((tmp_path / "out" / name).glob("*/*"))
        assert quiet.name.startswith("quiet")
        events = read_labels(first)
        assert events["label"].tolist() == north["label"].tolist()
        np.testing.assert_allclose(events["start_s"], north["start_s"], atol=1e-5)


def test_odd_names_stay_text(model, song, tmp_path, jobs_done):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    names = ["=1+1.wav", "NA.wav", os.fsdecode(b"m\xe9sange_20250503_040000.wav"), "鳥 $x,\t'.wav"]
    for name in names:
        write_wav(folder / name, song[: 2 * RATE], RATE)
    (folder / os.fsdecode(b"\xff.wav")).touch()
    survey = analyze(model, folder, folder, songs=True, formats=["parquet", "raven"])
    assert [file.rpartition("/")[2] for file in survey.detections()["file"].unique()] == [
        "=1+1.wav",
        "NA.wav",
        "m%E9sange_20250503_040000.wav",
        "鳥 $x,\t'.wav",
    ]
    assert "\n=" not in (folder / "detections.csv").read_text()
    assert len(survey.problems) == 1


@pytest.mark.parametrize("seed", range(10))
def test_regrouped_batches_never_divide_a_file(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"file": np.sort(random.integers(6, size=30)).astype(str), "row": range(30)})
    cuts = [0, *np.sort(random.integers(31, size=8)), 30]
    batches = list(whole_files(table[first:stop] for first, stop in pairwise(cuts)))
    assert pd.concat(batches)["row"].tolist() == list(range(30))
    assert sum(batch["file"].nunique() for batch in batches) == table["file"].nunique()
