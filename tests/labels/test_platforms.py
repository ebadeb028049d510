"""Arbimon's and WildTrax's exports."""

from pathlib import Path

import pytest
from audio_files import put_wav

from dunnock.errors import LabelError
from dunnock.labels.reading import read_labels

ARBIMON = "id,recording,site,species,songtype,x1,x2,y1,y2,validated,score\n" + "".join(
    f"1,a.WAV,S1,Strix aluco,Common Song,{start},{start + 1.25},400,1500,{verdict},0.4\n"
    for start, verdict in [(1.5, "present"), (8, "not present"), (20, "(not validated)")]
)


@pytest.fixture
def read(tmp_path):
    def run(text, columns=("file", "start_s", "end_s", "low_hz", "high_hz", "label"), **options):
        (tmp_path / "t.csv").write_text(text)
        table = read_labels(tmp_path / "t.csv", **options)
        table["file"] = [Path(file).relative_to(tmp_path).as_posix() for file in table["file"]]
        return list(table[list(columns)].itertuples(index=False, name=None))

    return run


@pytest.mark.parametrize("text", [ARBIMON, ARBIMON.replace("recording", "file").replace("species", "label")])
def test_only_arbimons_validated_matches_are_examples(read, text):
    assert read(text)[0] == ("a.WAV", 1.5, 2.75, 400, 1500, "Strix aluco")
    assert read(text, ["label", "not_label"])[1:] == [("other", "Strix aluco"), ("unknown", "")]


def test_the_site_chooses_among_recordings_of_one_name(read, tmp_path):
    put_wav(tmp_path / "card/a.WAV")
    assert read(ARBIMON, ["file"])[0] == ("card/a.WAV",)
    put_wav(tmp_path / "S1/a.WAV")
    assert read(ARBIMON, ["file"])[0] == ("S1/a.WAV",)


def test_wildtraxs_tags_are_timed(read):
    text = (
        "location,recording_date_time,species_code,species_common_name,species_scientific_name,detection_time,"
        "tag_duration,min_tag_freq,max_tag_freq\n"
        "L-1,2024-05-01 05:00:00,OVEN,Ovenbird,SEIURUS AUROCAPILLA,1.5,2.25,2500,8000\n"
        "L-1,2024-05-01 05:00:00,UNPA,Unidentified Passerine,,7,1,2500,8000\n"
        "L-1,2024-05-02 05:00:00,NONE,NONE,,,,,\n"
    )
    name = "L-1_20240501_050000.wav"
    assert read(text) == [
        (name, 1.5, 3.75, 2500, 8000, "Seiurus aurocapilla_Ovenbird"),
        (name, 7, 8, 2500, 8000, "unknown"),
    ]
    assert read(text, ["label"], label_column="species_code")[0] == ("OVEN",)


def test_wildtraxs_older_report_gives_kilohertz(read):
    header = "source_file_name,species_code,tag_start_s,tag_duration_s,min_tag_freq,max_tag_freq\n"
    assert read(header + "a.wav,OVEN,1,2,2.5kHz,8.01kHz\n") == [("a.wav", 1, 3, 2500, 8010, "OVEN")]


@pytest.mark.parametrize("name", ["x1", "detection_time"])
def test_timed_tags_never_become_whole_file_labels(read, name):
    with pytest.raises(LabelError, match=f"times seem to be in {name}"):
        read(f"file,label,{name}\na.wav,owl,1.5\n")
