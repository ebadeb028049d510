from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_survey import decide, write_survey

from dunnock.errors import UsageError
from dunnock.store import results
from dunnock.store.examples import gather_examples
from dunnock.survey.clips import clips
from dunnock.survey.run import analyze
from dunnock.view.reports.survey import report

WREN = "Troglodytes troglodytes_Eurasian Wren"
RATE = 8000


def record(path, seconds=20, channels=1, subtype="PCM_16"):
    noise = np.random.default_rng(sum(path.name.encode())).uniform(-1, 1, (seconds * RATE, channels))
    soundfile.write(path, noise, RATE, subtype)


@pytest.fixture
def survey(tmp_path):
    files = [(f"{site}.wav", 20, "ok", "2026-05-01T04:00:00+00:00", site, "Europe/London") for site in ("fen", "wood")]
    found = [("fen.wav", start_s, WREN, p) for start_s, p in ((0.2, 0.9), (5, 0.99), (9, 0.6), (13, 0.7), (19.5, 0.8))]
    found += [("wood.wav", 3, WREN), ("wood.wav", 3.5, WREN), ("wood.wav", 12, "Human vocal_Human vocal")]
    write_survey(tmp_path, files, found, [WREN])
    for name, *_ in files:
        record(tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "channels", "subtype"), [("a.wav", 1, "PCM_16"), ("a.flac", 2, "PCM_24"), ("a.wav", 3, "FLOAT")]
)
def test_a_clip_has_the_very_samples_of_its_source(name, channels, subtype, tmp_path):
    record(tmp_path / name, 5, channels, subtype)
    write_survey(tmp_path, [(name, 5, "ok", "", "x", "")], [(name, 2, "wren")])
    (clip,) = clips(tmp_path, tmp_path / "clips", context_s=0.5).itertuples()
    assert (clip.source_start_s, clip.source_end_s, clip.start_s, clip.end_s) == pytest.approx((1.5, 2.7, 0.5, 0.7))
    assert (soundfile.info(clip.file).subtype, soundfile.info(clip.file).samplerate) == (subtype, RATE)
    np.testing.assert_array_equal(soundfile.read(clip.file)[0], soundfile.read(clip.source)[0][12_000:21_600])


def test_the_best_follow_the_review_and_read_back_as_examples(survey, cli):
    assert clips(survey, survey / "sure", pick="confirmed").attrs["problems"] == []
    decide(survey, "fen.wav", 5, "noise", "rejected")
    decide(survey, "fen.wav", 9, WREN, "accepted")
    assert cli("clips", survey, "-o", survey / "clips", "--count", 3).status == 0
    table = pd.read_csv(survey / "clips/labels.csv")
    stamps = ["fen_20260501_050008", "fen_20260501_050000", "fen_20260501_050018", "wood_20260501_050002"]
    assert table["file"].tolist() == [f"{WREN}/{stamp}.wav" for stamp in stamps]
    assert table["state"].tolist() == ["confirmed", "unverified", "unverified", "unverified"]
    assert table["source_start_s"].tolist() == [8, 0, 18.5, 2]
    assert table["source_end_s"].tolist() == [10.2, 1.4, 20, 4.7]
    assert gather_examples(survey / "clips")["label"].tolist() == [WREN] * 4
    assert clips(survey, survey / "sure", pick="confirmed")["time"].tolist() == ["2026-05-01T05:00:09.000+01:00"]
    assert clips(survey, survey / "one", label="eurasian wren", site="wood")["site"].tolist() == ["wood"]
    for option in ("label", "site"):
        with pytest.raises(UsageError, match="'nowhere'"):
            clips(survey, survey / "none", **{option: "nowhere"})


def test_a_random_sample_is_fair_across_batches_and_repeats_with_its_seed(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "BATCH_ROWS", 50)
    # The first recording has a tenth of the songs, and the most probable.
    found = [("a.wav", 2 * n, "wren", 0.99) for n in range(20)] + [("b.wav", 2 * n, "wren", 0.6) for n in range(180)]
    write_survey(tmp_path, [("a.wav", 40, "ok", "", "x", ""), ("b.wav", 360, "ok", "", "x", "")], found)
    record(tmp_path / "a.wav", 40)
    record(tmp_path / "b.wav", 360)
    first, again, other = (
        clips(tmp_path, tmp_path / f"clips-{number}", pick="random", count=50, context_s=0, seed=seed)
        for number, seed in enumerate([0, 0, 1])
    )
    assert first["source_start_s"].equals(again["source_start_s"]) and first["file"].nunique() == 50
    assert not first["source_start_s"].equals(other["source_start_s"])
    assert 3 <= pd.concat([first, other])["source"].str.endswith("a.wav").sum() <= 18


def test_an_endless_song_is_cut_around_its_surest_syllable(tmp_path):
    record(tmp_path / "a.wav", 200)
    found = [("a.wav", second, "wren", 0.99 if second == 150 else 0.7) for second in range(199)]
    write_survey(tmp_path, [("a.wav", 200, "ok", "", "x", "")], found)
    (clip,) = clips(tmp_path, tmp_path / "clips").itertuples()
    assert (clip.source_start_s, clip.source_end_s) == pytest.approx((120, 180.2))


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    record(tmp_path / "a.wav")
    labels = ["../up", "a", "A", "CON", "=1+1", "é" * 200]
    write_survey(tmp_path, [("a.wav", 20, "ok", "", "../x/y", "")], [("a.wav", 1, label) for label in labels], labels)
    for _ in range(2):
        clips(tmp_path, tmp_path / "clips", overwrite=True)
    assert len({path.parent.name.lower() for path in tmp_path.glob("clips/*/*.wav")}) == len(labels)
    assert set(gather_examples(tmp_path / "clips")["label"]) == set(labels)


def test_nothing_but_earlier_clips_is_replaced_and_only_by_a_whole_set(survey, cli):
    def run(*options):
        return cli("clips", survey, "-o", survey / "clips", *options).status, len(list(survey.glob("clips/*/*.wav")))

    assert [run(), run("--count", 1), run("--count", 1, "--force")] == [(0, 6), (2, 6), (0, 2)]
    (survey / "wood.wav").unlink()
    assert run("--force") == (1, 2)
    (survey / "clips/notes.txt").write_text("mine")
    assert run("--force", "--site", "fen") == (2, 2)
    assert cli("clips", survey, "-o", survey, "--force").status == 2
    assert cli("clips", survey, "-o", survey / "rest").status == 1 and len(pd.read_csv(survey / "rest/labels.csv")) == 5


def test_other_sound_in_a_recordings_place_is_no_evidence(model, audio, tmp_path, jobs_done):
    survey = analyze(model, audio, tmp_path / "out")
    replaced = Path(survey.files["file"][0])
    record(replaced)
    written = clips(survey.folder, tmp_path / "clips")
    assert set(written["site"]) == {"south"} and written.attrs["problems"][0].file == str(replaced)
    assert "no longer the sound that was analysed" in report(survey.folder).read_text(encoding="utf-8")
