"""Results as each program and version writes them, and the effort behind them."""

import pandas as pd
import pytest
from audio_files import put_wav

from dunnock import import_birdnet
from dunnock.errors import LabelError

NAME, OTHER = "A_20240501_050000", "A_20240502_050000"
BIRD = "Turdus merula_Eurasian Blackbird"
COMMON, NAMES = "Eurasian Blackbird", "Turdus merula,Eurasian Blackbird"
HEADER = "Start (s),End (s),Scientific name,Common name,Confidence"
CHIRPITY = (
    "File,Detection start,Detection end,Common name,Latin name,Confidence,Label,File offset,Start (s)\n"
    f"/d/{NAME}.wav,2024-05-01 05:00:03.000,2024-05-01 05:00:06.000,{COMMON},Turdus merula,{{}},Local,00:00:03,3\n"
)
PI = "Date;Time;Sci_Name;Com_Name;Confidence;Lat;Lon\n" + f"2024-05-01;05:00:03;Turdus merula;{COMMON};0.8;-1;-1\n"


@pytest.fixture
def imported(tmp_path):
    def run(tables, recordings=(f"pond/{NAME}",), **options):
        for number, name in enumerate(recordings):
            put_wav(tmp_path / f"rec/{name}.wav", 9 + number)
        for name, text in tables.items():
            (path := tmp_path / "birdnet-output" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        return import_birdnet(tmp_path / "birdnet-output", tmp_path / "rec", tmp_path / "survey", **options)

    return run


def rows(survey):
    return survey.detections()[["start_s", "end_s", "label", "probability"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        (f"{NAME}.BirdNET.results.txt", f"3.0\t6.0\tTurdus merula, {COMMON}, 0.8\n", BIRD),
        (f"{NAME}.BirdNET.results.csv", f"{HEADER},File\n3,6,{NAMES},0.8,D:\\May, 1st\\pond\\{NAME}.wav\n", BIRD),
        (f"{NAME}.BirdNET.results.csv", f"{HEADER.replace('Confidence', 'Score')}\n3,6,{NAMES},0.8\n", BIRD),
        (
            "r.csv",
            f"filepath,start,end,scientific_name,common_name,confidence\n/a,b/pond/{NAME}.wav,3,6,{NAMES},0.8\n",
            BIRD,
        ),
        ("BirdNET_AudacityLabels.txt", f"3.0\t6.0\t{BIRD}\t0.8\n", BIRD),
        (
            "k.csv",
            f"INDIR,FOLDER,IN FILE,OFFSET,DURATION,TOP1MATCH,TOP1DIST\n/d,pond,{NAME}.wav,3,3,{COMMON},0.8\n",
            COMMON,
        ),
        (
            "k.csv",
            f"OFFSET,confidence,INDIR,FOLDER,IN FILE,DURATION,TOP1MATCH\n3,0.8,/d,pond,{NAME}.wav,3,{COMMON}\n",
            COMMON,
        ),
        (f"{NAME}.txt", f"Begin Time (s)\tEnd Time (s)\tSpecies\tScore\n3\t6\t{COMMON}\t0.8\n", COMMON),
        (
            f"{NAME}.wav.txt",
            f"File\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\n"
            f"{NAME}.wav\t00:00:03.000\t00:00:06.000\t{COMMON}\t0.8\n",
            COMMON,
        ),
        (f"{NAME}.wav.csv", f"{HEADER}\n0001-01-01 00:00:03,0001-01-01 00:00:06,{NAMES},0.8000\n", BIRD),
        ("BirdDB.txt", PI, BIRD),
        ("chirpity.csv", CHIRPITY.format(0.8), BIRD),
    ],
)
def test_each_writers_table_gives_the_same_detection(imported, name, text, label):
    assert rows(imported({name: text})) == [[3, 6, label, 0.8]]


def test_parquet_is_read_and_the_combined_audacity_labels_beside_it_are_not(imported, tmp_path):
    (tmp_path / "birdnet-output").mkdir()
    table = pd.DataFrame([[3.0, 6.0, *NAMES.split(","), 0.8, f"/d/{NAME}.wav"]], columns=[*HEADER.split(","), "File"])
    labels = {"BirdNET_AudacityLabels.txt": f"3\t6\t{BIRD}\t0.8\n"}
    with pytest.raises(LabelError, match="does not say which recording"):
        imported(labels, [NAME, OTHER])
    table.to_parquet(tmp_path / "birdnet-output/BirdNET_CombinedTable.parquet")
    survey = imported(labels, [NAME, OTHER])
    assert rows(survey) == [[3, 6, BIRD, 0.8]] and len(survey.files) == 2


@pytest.mark.parametrize("confidence", ["2", "confirmed"])
def test_what_was_confirmed_in_chirpity_is_certain(imported, confidence):
    assert rows(imported({"c.csv": CHIRPITY.format(confidence)})) == [[3, 6, BIRD, 1]]


def test_birdnet_pis_rows_go_in_the_middle_of_their_clips(imported, caplog):
    clip = "Eurasian_Blackbird-80-2024-05-01-birdnet-05_00_03"
    survey = imported({"BirdDB.txt": PI + "2024-04-01;05:00:00;Pica pica;Magpie;0.9\n"}, [clip])
    assert rows(survey) == [[3, 6, BIRD, 0.8]] and "1 of its 2 rows have no recording" in caplog.text


def test_birdnet_pis_rows_are_not_shared_out_between_two_stations(imported):
    with pytest.raises(LabelError, match=r"line 2: both .* cover its time"):
        imported({"BirdDB.txt": PI}, [f"pond/{NAME}", f"heath/{NAME}"])


@pytest.mark.parametrize("folder", ["", "second run/csv/"])
def test_a_unique_name_pairs_whatever_the_results_folder_is_called(imported, folder):
    tables = {
        f"{folder}{NAME}.BirdNET.results.csv": f"{HEADER}\n3,6,{NAMES},0.8\n",
        f"{OTHER}.BirdNET.results.csv": HEADER,
    }
    survey = imported(tables, [f"pond/{NAME}", f"heath/{OTHER}"])
    assert survey.files["site"].tolist() == ["heath", "pond"] and "pond" in survey.detections()["file"].iloc[0]


def test_another_sites_table_does_not_pair_with_a_namesake(imported):
    with pytest.raises(LabelError, match=r"heath.*not among the audio"):
        imported({f"{site}/{NAME}.BirdNET.results.csv": f"{HEADER}\n3,6,{NAMES},0.8\n" for site in ("heath", "pond")})


@pytest.mark.parametrize(
    ("beside", "option", "count"),
    [
        ({}, None, 2),
        ({}, True, 3),
        ({}, False, 1),
        ({"birdnet.analyze-params.csv": "Parameter,Value\nSplit tables,True\n"}, None, 3),
        ({"BirdNET_analysis_params.csv": "Model,Split tables\nbirdnet,True\n"}, None, 3),
        ({"BirdNET_analysis_params.csv": "File splitting duration,Segment length\n600,3\n"}, None, 1),
    ],
)
def test_a_recording_without_a_table_is_effort_where_birdnet_writes_none(imported, beside, option, count):
    tables = {f"pond/{NAME}.BirdNET.results.csv": f"{HEADER}\n3,6,{NAMES},0.8\n", **beside}
    survey = imported(tables, [f"pond/{NAME}", f"pond/{OTHER}", "heath/B_20240501_050000"], all_analysed=option)
    assert len(survey.files) == count


def test_an_empty_combined_table_is_effort_without_birds(imported):
    survey = imported({"BirdNET_CombinedTable.csv": f"{HEADER},File\n"})
    assert rows(survey) == [] and survey.files["effort_s"].tolist() == [9]


def test_a_species_has_one_label_across_languages_and_imports(imported, tmp_path):
    tables = {
        f"{NAME}.BirdNET.results.csv": f"{HEADER}\n0,3,Turdus merula,Amsel,0.8\n3,6,Turdus merula,Merle noir,0.8\n"
    }
    assert set(imported(tables).detections()["label"]) == {"Turdus merula_Amsel"}
    (tmp_path / f"birdnet-output/{NAME}.BirdNET.results.csv").unlink()
    survey = imported(
        {f"{OTHER}.BirdNET.results.csv": f"{HEADER}\n0,3,{NAMES},0.8\n"}, [NAME, OTHER], all_analysed=False
    )
    assert survey.detections()["label"].tolist() == ["Turdus merula_Amsel"] * 3


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (f"9,12,{NAMES},0.8,{NAME}.wav", "line 3: it runs from 9 to 12 s, past the end"),
        (f"3,60,{NAMES},0.8,{NAME}.wav", "line 3: it runs from 3 to 60 s, past the end"),
        (f"3,6,{NAMES},0,8,{NAME}.wav", "line 3: 7 cells"),
    ],
)
def test_a_wrong_row_is_named(imported, tmp_path, row, said):
    with pytest.raises(LabelError, match=said):
        imported({"t.csv": f"{HEADER},File\n8,11,{NAMES},0.8,{NAME}.wav\n{row}\n"})
    assert not (tmp_path / "survey").exists()
