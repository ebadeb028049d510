import pytest
from made_birds import put, song

import dunnock

HEADER = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
OWL, WREN = "Strix aluco_Tawny Owl", "Troglodytes troglodytes_Eurasian Wren"
NAME = "20250503_040000"


@pytest.fixture
def card(tmp_path):
    """Three recorders whose files have one name. BirdNET ran on another computer."""
    for seed, site in enumerate(["north", "south", "west"]):
        put(tmp_path / "card" / site / f"{NAME}.wav", song("low", seed=seed))
    return tmp_path / "card"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def rows(site):
    return "".join(
        f"0,3,{label.replace('_', ',')},{p},D:\\May\\{site}\\{NAME}.wav\n" for label, p in ((OWL, 0.9), (WREN, 0.3))
    )


def found(folder):
    sites = dunnock.summarize(folder).sites()
    return {(row.site, row.label): (row.songs, row.effort_s) for row in sites.itertuples()}


def test_tables_of_each_recording_count_once_and_only_what_was_analysed_is_effort(card, tmp_path, cli):
    results = tmp_path / "out"
    write(results / "north" / f"{NAME}.BirdNET.results.csv", HEADER + rows("north"))
    write(
        results / "north" / f"{NAME}.BirdNET.selection.table.txt",
        f"{RAVEN}1\t0\t3\tTawny Owl\ttawowl1\t0.9\tD:\\May\\north\\{NAME}.wav\t0\n",
    )
    write(results / "south" / f"{NAME}.BirdNET.results.csv", HEADER)
    write(results / "BirdNET_analysis_params.csv", "Segment length,Sample rate\n3.0,48000\n")
    outcome = cli("import-birdnet", results, card, "-o", tmp_path / "survey")
    assert outcome.status == 0 and "1 recording(s) have no result table" in outcome.err
    assert found(tmp_path / "survey") == {
        ("north", OWL): (1, 2),
        ("north", WREN): (1, 2),
        ("south", OWL): (0, 2),
        ("south", WREN): (0, 2),
    }
    assert cli("report", tmp_path / "survey").status == 0
    assert "dunnock analyze birdnet" in cli("learn", tmp_path / "survey").err


@pytest.mark.parametrize("common", ["lehtopöllö", "モリフクロウ"])
def test_a_row_in_two_formats_counts_once_in_any_language(card, tmp_path, common):
    results = tmp_path / "out" / "north"
    write(results / f"{NAME}.BirdNET.results.csv", HEADER + f"0,3,Strix aluco,{common},0.9,north/{NAME}.wav\n")
    row = f"1\t0\t3\t{common}\ttawowl1\t0.9\tnorth/{NAME}.wav\t0\n"
    write(results / f"{NAME}.BirdNET.selection.table.txt", RAVEN + row)
    survey = dunnock.import_birdnet(results, card, tmp_path / "survey")
    assert survey.detections()["label"].tolist() == [f"Strix aluco_{common}"]


def test_a_sound_that_is_no_species_counts_once_beside_audacitys_table(card, tmp_path):
    results = tmp_path / "out" / "north"
    write(results / f"{NAME}.BirdNET.results.csv", HEADER + f"0,3,Engine,Engine,0.9,north/{NAME}.wav\n")
    write(results / f"{NAME}.BirdNET.results.txt", "0.0\t3.0\tEngine, Engine\t0.9\n")
    survey = dunnock.import_birdnet(results, card / "north", tmp_path / "survey")
    assert survey.detections()["label"].tolist() == ["Engine"]


def test_the_table_of_the_birdnet_package_is_read(card, tmp_path):
    row = f'"/card/north/{NAME}.wav","00:00:00.50","00:00:01.75","{OWL}",0.857169\n'
    write(tmp_path / "predictions.csv", "input,start_time,end_time,species_name,confidence\n" + row)
    table = dunnock.import_birdnet(tmp_path / "predictions.csv", card, tmp_path / "survey").detections()
    assert table[["start_s", "end_s", "label", "probability"]].to_numpy().tolist() == [[0.5, 1.75, OWL, 0.8572]]


def test_a_combined_table_covers_all_the_audio_and_takes_a_threshold(card, tmp_path):
    write(tmp_path / "BirdNET_CombinedTable.csv", HEADER + rows("south"))
    dunnock.import_birdnet(tmp_path / "BirdNET_CombinedTable.csv", card, tmp_path / "survey", threshold=0.5)
    assert found(tmp_path / "survey") == {("north", OWL): (0, 2), ("south", OWL): (1, 2), ("west", OWL): (0, 2)}
    with pytest.raises(ValueError, match="from 0 to 1, got 50"):
        dunnock.import_birdnet(tmp_path / "BirdNET_CombinedTable.csv", card, tmp_path / "survey", threshold=50)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEADER + rows("north").replace(NAME, "other"), "other.wav is not among the audio"),
        (HEADER + rows("north").replace("0.9", "90"), "from 0 to 1"),
        ("0.1\t0.2\twren\n", "confidence"),
    ],
)
def test_what_cannot_be_placed_is_refused_by_name(card, tmp_path, cli, text, said):
    write(tmp_path / "table.txt", text)
    outcome = cli("import-birdnet", tmp_path / "table.txt", card, "-o", tmp_path / "survey")
    assert outcome.status == 1 and said in outcome.err and not (tmp_path / "survey").exists()
