from collections import Counter
from itertools import groupby, pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from made_song import sung
from made_survey import make_survey

from dunnock.audio.chunks import read_clip
from dunnock.errors import LabelError, UsageError
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.store.examples import gather_examples
from dunnock.survey.folder import Survey
from dunnock.view.syntax.run import syntax


def counts(table):
    return {(source, target): count for source, target, count in table[["from", "to", "count"]].to_numpy()}


def test_a_song_that_never_varies_is_perfectly_stereotyped():
    assert syntax(sung("abc abc abc")).summary.iloc[0].tolist() == [3, 9, 3, 0, 1, 1, 1]


def test_the_scores_are_those_worked_out_by_hand():
    found = syntax(sung("aab ab ac"))
    # a goes to a, b, b and c, which is 1.5 bits; b and c only end the bout. That is 5 kinds of transition.
    assert found.summary.iloc[0].tolist() == pytest.approx([3, 7, 3, 1.5 * 4 / 7, 3 / 5, 5 / 7, (3 / 5 + 5 / 7) / 2])
    assert found.types.iloc[0, 1:].tolist() == pytest.approx([4, 0.1, 0, 0.05, 0, 1.5, 4 / 3])
    assert found.types["gap_s"].isna().tolist() == [False, True, True]
    assert found.transitions.query("`from` == 'a'")["probability"].tolist() == [0.25, 0.5, 0.25]
    assert found.bouts["sequence"].tolist() == ["a a b", "a b", "a c"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shortest", [1, 2])
def test_the_counts_are_those_of_a_plain_loop(seed, shortest):
    rng = np.random.default_rng(seed)
    texts = {(bird, take): "".join(rng.choice(list("aabc "), 80)) for bird in "xy" for take in "12"}
    # Both birds are in both recordings, and some rows are given twice.
    table = pd.concat(sung(text, f"{take}.wav", bird=bird) for (bird, take), text in texts.items())
    found = syntax(pd.concat([table, table[:9]]).sample(frac=1, random_state=0), by="bird", min_syllables=shortest)
    for bird in "xy":
        bouts = [bout for take in "12" for bout in texts[bird, take].split() if len(bout) >= shortest]
        pairs = Counter(pair for bout in bouts for pair in pairwise(["(start)", *bout, "(end)"]))
        runs = Counter((label, len(list(run))) for bout in bouts for label, run in groupby(bout))
        assert counts(found.transitions.query("bird == @bird")) == pairs
        assert found.repeats.query("bird == @bird").set_index(["label", "length"])["count"].to_dict() == runs
        assert found.bouts.query("bird == @bird")["sequence"].tolist() == list(map(" ".join, bouts))
    assert found.syllables.groupby("bout")["label"].agg(" ".join).tolist() == found.bouts["sequence"].tolist()


def test_the_counts_are_those_that_avn_published(real_data):
    published = pd.read_csv(real_data / "zebra-finch/avn-transitions.txt", index_col=0)
    found = syntax(real_data / "zebra-finch", gap_s=0.2)
    matrix = found.transitions.pivot(index="from", columns="to", values="count").fillna(0)
    types = list("iabcdefg")
    np.testing.assert_array_equal(matrix.loc[types, types], published.loc[types, types])
    # AVN drops lone calls, and counts a start or an end only where the recording holds the whole pause.
    bouts = found.bouts
    lengths_s = bouts["file"].map({file: read_clip(file).end_s for file in set(bouts["file"])})
    opens, closes = bouts["start_s"] > 0.2, lengths_s - bouts["end_s"] > 0.2
    song = ~(opens & closes & (bouts["syllables"] == 1))
    assert Counter(bouts["sequence"][song & opens].str[0]) == Counter(published.loc["silent_gap"].to_dict())
    assert Counter(bouts["sequence"][song & closes].str[-1]) == Counter(published["silent_gap"].to_dict())


def test_birds_and_days_come_from_the_folders_and_names_of_recordings(tmp_path):
    names = ["red/may/20260501_060000.wav", "red/may/20260502_060000.wav", "blue/20260501_070000.wav", "blue/old.wav"]
    table = pd.concat(sung("ab " * number, tmp_path / name) for number, name in enumerate(names, 1))
    assert syntax(table, by=["bird", "day"]).summary[["bird", "day", "bouts"]].to_numpy().tolist() == [
        ["blue", "", 4],
        ["blue", "2026-05-01", 3],
        ["red", "2026-05-01", 1],
        ["red", "2026-05-02", 2],
    ]
    assert syntax(table.assign(group="g7", Day=40), by=["bird", "day"]).summary.iloc[0, :3].tolist() == ["g7", "40", 10]
    accented = table.assign(bird=np.resize(["Ren\u00e9", "Rene\u0301 "], len(table)))
    assert syntax(accented, by="bird").summary["bouts"].tolist() == [10]
    assert syntax(table, by="file").summary["bouts"].tolist() == [3, 4, 1, 2]


def test_a_survey_is_read_whole_and_after_its_review(tmp_path):
    survey = make_survey(tmp_path, count=6, labels=list("abc"), recordings=1, seconds=3)
    assert syntax(survey).bouts["sequence"].tolist() == ["a b c a b c"]
    review = Review(open_folder(survey))
    review.reject(1)
    review.relabel(3, "d")
    review.draw(5, [2.95, 3.0, 2000, 3000], "c")
    found = syntax(Survey(survey), by=["site", "day"])
    assert found.bouts[["site", "day", "sequence"]].to_numpy().tolist() == [["wood", "2026-05-01", "a c d b c c"]]


def test_the_command_writes_its_tables_and_a_page_in_which_labels_stay_text(tmp_path, cli):
    (tmp_path / "song.wav").touch()
    sung("iiab iab").replace({"a": "<b>&", "b": "=1+1"}).to_csv(tmp_path / "song.csv", index=False)
    command = ("syntax", tmp_path / "song.csv", "-o", tmp_path / "out")
    assert cli(*command).out.splitlines()[1].startswith("2,7,3,")
    transitions = pd.read_csv(tmp_path / "out/transitions.csv")
    assert list(transitions) == ["from", "to", "count", "probability"] and counts(transitions)["<b>&", "'=1+1"] == 2
    assert gather_examples(tmp_path / "out/bouts.csv")["label"].tolist() == ["bout"] * 2
    page = (tmp_path / "out/syntax.html").read_text(encoding="utf-8")
    assert "<b>&" not in page and "&lt;b&gt;&amp;" in page and page.count("<rect") == 7
    assert cli(*command).status == 2
    assert cli(*command, "--force", "--gap", "inf").out.splitlines()[1].startswith("1,7,3,")


@pytest.mark.parametrize("letters", ["a", "".join(map(chr, range(0x4E00, 0x4E40))) * 2 + " \u4e3f"])
def test_one_type_or_very_many_can_be_drawn(tmp_path, letters):
    syntax(sung(letters), tmp_path)
    drawing = ElementTree.parse(tmp_path / "diagrams/01-transitions.svg")
    assert len(drawing.findall(".//{*}title")) == 2 + min(len(letters), 30)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (sung("ab")[["file", "label"]], {}, "timed labels"),
        (sung("ab").assign(label="noise"), {"by": "bird"}, "timed labels"),
        (sung("ab").assign(label="(end)"), {}, "other labels"),
        (sung("ab"), {"by": "day"}, "column `day`"),
        (sung("ab"), {"by": "cage"}, "cannot count by 'cage'"),
        (sung("ab"), {"by": "label"}, "cannot count by 'label'"),
        (sung("ab"), {"gap_s": -1}, "gap"),
        (sung("ab"), {"min_syllables": 3}, "the longest has 2"),
    ],
)
def test_what_cannot_be_counted_is_a_clear_error(table, options, message):
    with pytest.raises((LabelError, UsageError), match=message):
        syntax(table, **options)


def test_each_group_has_its_diagram_as_a_file_and_earlier_ones_go(tmp_path):
    table = pd.concat([sung("ab ab ab ac", "1.wav", bird="../R&D"), sung("ba", "2.wav", bird="x")]).replace("a", "<")
    syntax(table, tmp_path, by="bird")
    first, second = sorted((tmp_path / "diagrams").iterdir())
    assert (first.name, second.name) == ("01-R-D.svg", "02-x.svg")
    texts = [text.text for text in ElementTree.parse(first).findall(".//{*}text")]
    assert sorted(texts) == sorted(["start", "<", "b", "c", "end", "100", "75", "25", "100", "100"])
    syntax(table, tmp_path, overwrite=True)
    assert [path.name for path in (tmp_path / "diagrams").iterdir()] == ["01-transitions.svg"]


def test_intervals_hold_the_true_scores_though_bouts_differ_by_session():
    """After a, b comes in 80% of bouts or in 60%, by sessions of six bouts. So a has the entropy of 70 against 30."""
    rng = np.random.default_rng(0)
    chances = np.repeat(rng.choice([0.6, 0.8], (60, 10)), 6, axis=1)
    texts = [" ".join(np.where(rng.random(60) < chance, "ab", "ac")) for chance in chances]
    found = syntax(pd.concat(sung(text, bird=f"bird {n}") for n, text in enumerate(texts)), by="bird").summary
    entropy_bits = -(0.7 * np.log2(0.7) + 0.3 * np.log2(0.3)) / 2
    assert ((found["entropy_low_bits"] < entropy_bits) & (entropy_bits < found["entropy_high_bits"])).mean() > 0.85
    assert ((found["consistency_low"] < 0.85) & (found["consistency_high"] > 0.85)).mean() > 0.85
    assert (found["consistency_high"] - found["consistency_low"]).median() < 0.2


def test_one_bout_has_no_interval_and_a_song_that_never_varies_has_no_doubt():
    found = syntax(pd.concat([sung("abac", bird="x"), sung("abc abc abc", bird="y")]), by="bird").summary
    assert found.iloc[0, -4:].isna().all() and found.iloc[1, -4:].tolist() == [0, 0, 1, 1]
