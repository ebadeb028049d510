import csv
import io

import crowsetta
import numpy as np
import pandas as pd
import pytest
from audio_files import put_wav, wav_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

from dunnock.errors import LabelError, UsageError
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.formats import SUFFIXES
from dunnock.labels.reading import read_labels
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.writing import write_label_files, write_labels

AWKWARD = [
    "=1+1",
    "'=1+1",
    "''@a",
    "-",
    "-5",
    "+a",
    "<b>x</b>",
    "../x",
    '"a"',
    'a"b',
    "a,b;c",
    "a\\b",
    "a_b",
    "a_a",
    "€",
    "NA",
    "007",
]
LETTERS = "ab'\"=+-@_,;|\\ 1.éüßñ鳥яΩ’€"
TEXT = st.text(LETTERS, min_size=1, max_size=6).filter(lambda text: text == " ".join(text.split()))
ROWS = st.tuples(st.integers(0, 5000), st.sampled_from([0, 1, 250, 1234]), st.one_of(st.sampled_from(AWKWARD), TEXT))


def events(*rows):
    return pd.DataFrame(rows, columns=EVENT_COLUMNS).astype({"file": str})


@pytest.fixture
def song(tmp_path):
    file = put_wav(tmp_path / "a.wav", 3)
    return events((file, 0.5, 1.0, 100.0, 900.0, "wren"), (file, 0.75, 2.0, 200.0, 800.0, "Pica pica_Magpie"))


@pytest.mark.parametrize("format", SUFFIXES)
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(ROWS, max_size=6))
def test_round_trip(tmp_path_factory, format, rows):
    folder = tmp_path_factory.mktemp("trip")
    table = events(
        *((folder / "a.wav", at / 1000, (at + span) / 1000, 100.5, 2000.0, label) for at, span, label in rows)
    )
    write_labels(table, folder / f"a{SUFFIXES[format]}", format=format)
    kept = [name for name in EVENT_COLUMNS if format not in ("textgrid", "birdnet") or not name.endswith("_hz")]
    read = read_labels(folder / f"a{SUFFIXES[format]}")
    assert sorted(read[kept].to_numpy().tolist()) == sorted(table[kept].to_numpy().tolist())


@pytest.mark.parametrize("format", ["csv", "parquet", "raven", "birdnet"])
def test_several_recordings_with_awkward_names_round_trip(tmp_path, format):
    names = ["=1+1.wav", "site-a/X.WAV", "site-b/X.WAV", " é, $.wav", "out/=2.wav", "out/ b.wav"]
    table = events(*((put_wav(tmp_path / name), 0.5, 1.0, np.nan, np.nan, "x") for name in names))
    write_labels(table, tmp_path / "out" / f"t{SUFFIXES[format]}", format=format)
    read = read_labels(tmp_path / "out" / f"t{SUFFIXES[format]}")
    assert read[["file", "start_s", "end_s"]].to_numpy().tolist() == table.iloc[:, :3].to_numpy().tolist()


@pytest.mark.parametrize("format", SUFFIXES)
def test_a_tab_or_line_break_in_a_label_stays_in_its_cell(tmp_path, song, format):
    write_labels(song.assign(label=["a\tb", "c\nd"]), tmp_path / f"a{SUFFIXES[format]}", format=format)
    expected = ["a b", "c d"] if format in ("raven", "audacity") else ["a\tb", "c\nd"]
    assert read_labels(tmp_path / f"a{SUFFIXES[format]}")["label"].tolist() == expected


@pytest.mark.filterwarnings("error")
def test_csv_is_relative_rounded_and_runs_no_formula(tmp_path, song):
    table = song.assign(label=["=1+1", "-"], start_s=1 / 3, low_hz=100.04, probability=np.float32(0.1))
    write_csv(table.assign(**{"@x": [1.23456789012e-9, 0]}), tmp_path / "out" / "t.csv")
    assert (tmp_path / "out" / "t.csv").read_text().splitlines() == [
        "file,start_s,end_s,low_hz,high_hz,label,probability,'@x",
        "../a.wav,0.333333,1.0,100.0,900.0,'=1+1,0.1,1.2345679e-09",
        "../a.wav,0.333333,2.0,100.0,800.0,-,0.1,0.0",
    ]
    stream = io.StringIO()
    write_csv(song[["file"]].head(1), stream, header=False)
    assert stream.getvalue() == f"{tmp_path}/a.wav\n"


def test_csv_in_a_linked_folder_still_finds_its_audio(tmp_path, song):
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "er")
    write_csv(song, tmp_path / "link" / "t.csv")
    assert read_labels(tmp_path / "link" / "t.csv")["file"][0] == str(tmp_path / "a.wav")


@pytest.mark.parametrize(("format", "reader"), [("raven", "raven"), ("audacity", "aud-bbox")])
def test_crowsetta_reads_the_boxes(tmp_path, song, format, reader):
    write_labels(song, tmp_path / "a.txt", format=format)
    boxes = crowsetta.Transcriber(reader).from_file(tmp_path / "a.txt").to_bbox()
    assert [[b.onset, b.offset, b.low_freq, b.high_freq, b.label] for b in boxes] == song.iloc[
        :, 1:
    ].to_numpy().tolist()


def test_crowsetta_finds_overlapping_events_in_further_tiers(tmp_path, song):
    write_labels(song, tmp_path / "a.TextGrid", format="textgrid")
    grid = crowsetta.Transcriber("textgrid").from_file(tmp_path / "a.TextGrid")
    found = [(each.xmin, each.xmax, each.text) for tier in grid.tiers for each in tier.intervals]
    assert (found, grid.xmax, len(grid.tiers)) == ([(0.5, 1, "wren"), (0.75, 2, "Pica pica_Magpie")], 3, 2)


def test_raven_times_run_on_across_recordings(tmp_path, song):
    song.loc[1, "file"] = str(put_wav(tmp_path / "b.wav"))
    write_labels(song, tmp_path / "t.txt", format="raven")
    written = pd.read_csv(tmp_path / "t.txt", sep="\t")
    assert written[["Begin Time (s)", "File Offset (s)"]].to_numpy().tolist() == [[0.5, 0.5], [3.75, 0.75]]


@pytest.mark.parametrize("format", ["csv", "parquet", "raven"])
def test_channels_round_trip(tmp_path, format):
    (tmp_path / "a.wav").write_bytes(wav_bytes(np.zeros((8000, 2))))
    table = events(*[(tmp_path / "a.wav", 0.5, 1.0, 100.0, 900.0, "x")] * 3).assign(channel=[2, np.nan, 1])
    write_labels(table, tmp_path / f"t{SUFFIXES[format]}", format=format)
    np.testing.assert_array_equal(read_labels(tmp_path / f"t{SUFFIXES[format]}")["channel"], table["channel"])


def test_an_empty_textgrid_is_as_long_as_its_recording(tmp_path):
    write_labels(events(), tmp_path / "a.TextGrid", format="textgrid", lengths_s={"a.wav": 42.0})
    assert crowsetta.Transcriber("textgrid").from_file(tmp_path / "a.TextGrid").xmax == 42


def test_birdnets_columns(tmp_path, song):
    write_labels(song.assign(probability=0.98765), tmp_path / "t.csv", format="birdnet")
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows[0] == ["Start (s)", "End (s)", "Scientific name", "Common name", "Confidence", "File"]
    assert rows[2] == ["0.75", "2.0", "Pica pica", "Magpie", "0.9876", str(tmp_path / "a.wav")]


def test_a_whole_file_label_spans_the_recording(tmp_path, song):
    whole = song[["file", "label"]].head(1)
    write_labels(whole, tmp_path / "a.txt", format="audacity")
    assert (tmp_path / "a.txt").read_text() == "0.000000\t3.000000\twren\n"
    with pytest.raises(LabelError, match="needs its length"):
        write_labels(whole.assign(file="absent.wav"), tmp_path / "a.txt", format="audacity")
    assert (tmp_path / "a.txt").read_text().endswith("wren\n")


def test_one_file_for_each_recording_under_safe_names(tmp_path):
    names = ["site-a/X.WAV", "site-b/X.WAV", "site-b/x.wav", "site-b/X.flac", "site-a/../../x.wav"]
    table = events(*((tmp_path / "in" / name, 0, 1, 0, 1, str(number)) for number, name in enumerate(names)))
    with pytest.raises(UsageError, match="one recording"):
        write_labels(table, tmp_path / "t.txt", format="audacity")
    written = write_label_files(table, tmp_path / "out", format="audacity")
    assert sorted(written) == sorted((tmp_path / "out").rglob("*.txt"))
    assert len({str(path).lower() for path in written}) == 5
    assert sorted(label for path in written for label in read_labels(path)["label"]) == list("01234")
    assert tmp_path / "out/in/site-a/X.txt" in written


def test_one_recording_spelt_in_two_ways_keeps_all_its_labels(tmp_path):
    table = pd.DataFrame({"file": ["a.wav", "./a.wav"], "start_s": [0.0, 2.0], "end_s": [1.0, 3.0], "label": "wren"})
    (written,) = write_label_files(table, tmp_path, format="audacity")
    assert read_labels(written)["start_s"].tolist() == [0, 2]
