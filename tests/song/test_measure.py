import io

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_birds import put
from scipy import stats

import dunnock
from dunnock.errors import AudioError, UsageError
from dunnock.song.measure import MEASURES, PAPER_MEASURES

RATE = 16000
NOTES = [(0.3, 0.4, 3000), (0.8, 1.1, 5000), (1.5, 1.6, 1500)]


def song(notes=NOTES, duration_s=2):
    time_s = np.arange(duration_s * RATE) / RATE
    tones = sum(np.sin(2 * np.pi * hz * time_s) * (start <= time_s) * (time_s < end) for start, end, hz in notes)
    return 0.3 * tones + 0.003 * np.random.default_rng(0).standard_normal(len(time_s))


def write(path, samples=None):
    return put(path, song() if samples is None else samples, RATE)


@pytest.mark.parametrize("method", ["energy", "tonal"])
def test_detected_syllables_are_those_of_segment_with_their_measures(method):
    table = dunnock.measure(song(), rate=RATE, method=method)
    boxes = dunnock.segment(song(), rate=RATE, method=method)
    assert list(table) == [*boxes, *MEASURES]
    pd.testing.assert_frame_equal(table[list(boxes)], boxes)
    for name in "peak_hz", "fundamental_hz":
        np.testing.assert_allclose(table[name], [3000, 5000, 1500], rtol=0.01)
    np.testing.assert_allclose(table["gap_s"], [0.4, 0.4, np.nan], atol=0.02)


def test_given_boundaries_labels_and_columns_are_kept_and_read_back(tmp_path, cli):
    write(tmp_path / "a.wav")
    rows = ["a.wav,0.85,1.0,b,late", "a.wav,0.3,0.4,a,early", "a.wav,0.5,0.6,noise,between"]
    (tmp_path / "labels.csv").write_text("\n".join(["file,start_s,end_s,label,note", *rows]))
    assert cli("measure", tmp_path, "--method", "energy", "-o", tmp_path / "out.csv").status == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table)[:8] == ["file", "start_s", "end_s", "low_hz", "high_hz", "label", "note", "duration_s"]
    assert table[["start_s", "label", "note"]].to_numpy().tolist() == [
        [0.3, "a", "early"],
        [0.5, "noise", "between"],
        [0.85, "b", "late"],
    ]
    np.testing.assert_allclose(table["gap_s"], [0.45, np.nan, np.nan])
    np.testing.assert_allclose(table["peak_hz"][::2], [3000, 5000], rtol=0.001)
    assert cli("measure", tmp_path / "out.csv", "--method", "energy", "-o", tmp_path / "again.csv").status == 0
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "out.csv").read_text()


def test_class_folders_annotations_and_bare_audio_are_told_apart(tmp_path):
    write(tmp_path / "wren" / "a.wav"), write(tmp_path / "robin" / "b.wav")
    assert dunnock.measure(tmp_path, method="energy")["label"].tolist() == 3 * ["robin"] + 3 * ["wren"]
    (tmp_path / "wren" / "CONFIG.TXT").write_text("Gain : medium")
    assert "label" not in dunnock.measure(tmp_path / "wren", method="energy")
    (tmp_path / "wren" / "a.txt").write_text("0.3\t0.4\tchip\n")
    both = [tmp_path / "wren" / "a.wav", tmp_path / "robin" / "b.wav"]
    assert dunnock.measure(both, method="energy")["label"].tolist() == ["", "", "", "chip"]
    assert len(dunnock.measure(both, method="energy", detect=True)) == 6
    with pytest.raises(UsageError, match="takes audio"):
        dunnock.measure(tmp_path / "wren" / "a.txt", method="energy", detect=True)


def test_a_sound_with_two_labels_has_its_gap_under_both(tmp_path):
    labels = pd.DataFrame({"file": str(write(tmp_path / "a.wav")), "label": ["wren", "robin"]})
    gaps_s = dunnock.measure(labels, method="energy")["gap_s"]
    np.testing.assert_allclose(gaps_s, [0.4] * 4 + [np.nan] * 2, atol=0.02)


def test_a_long_box_across_a_chunk_edge_is_measured_whole(tmp_path):
    file = write(tmp_path / "a.wav", song([(59, 60, 2000), (60, 75, 4000)], 80))
    labels = pd.DataFrame({"file": str(file), "start_s": [59, 77], "end_s": [75, 77], "label": "x"})
    table = dunnock.measure(labels, method="energy", full=True)
    assert list(table)[6:] == [*MEASURES, *PAPER_MEASURES] and len(MEASURES) < 10
    np.testing.assert_allclose(table["duration_s"], table["T"])
    np.testing.assert_allclose(table.loc[0, ["T", "mSC", "gap_s"]].astype(float), [16, 3875, 2], rtol=0.002)
    assert table.loc[1, "T"] == 0


def test_one_bad_file_costs_one_file(tmp_path, cli):
    write(tmp_path / "good.wav"), write(tmp_path / "short.wav"), write(tmp_path / "quiet.wav", np.zeros(RATE))
    (tmp_path / "broken.wav").write_bytes(b"not sound")
    result = cli("measure", tmp_path, "--method", "energy")
    assert result.status == 1 and "broken.wav" in result.err and len(pd.read_csv(io.StringIO(result.out))) == 6
    files = [str(tmp_path / f"{name}.wav") for name in ("good", "broken", "short", "quiet")]
    labels = pd.DataFrame({"file": files, "start_s": 0.3, "end_s": [0.4, 0.4, 9, 500], "label": "x"})
    table = dunnock.measure(labels, method="energy")
    assert table["file"].tolist() == files[:1] and len(table.attrs["problems"]) == 3
    with pytest.raises(AudioError, match="lasts only"):
        dunnock.measure(labels[2:3], method="energy")


def test_contours_point_at_their_syllables(tmp_path, cli):
    file, path = write(tmp_path / "a.wav"), tmp_path / "contours.csv"
    result = cli("measure", file, "--method", "tonal", "--contours", path)
    assert result.status == 0 and "contour" not in result.out.splitlines()[0]
    np.testing.assert_allclose(pd.read_csv(path).groupby("syllable")["frequency_hz"].median(), [3000, 5000, 1500], 0.02)
    assert cli("measure", file, "--method", "tonal", "--contours", path).status == 2
    assert cli("measure", file, "--method", "energy", "--contours", path, "--force").status == 0
    np.testing.assert_allclose(pd.read_csv(path).groupby("syllable")["frequency_hz"].median(), [3000, 5000, 1500], 0.02)
    assert cli("measure", file, "--method", "tonal", "--contours", path, "-o", path, "--force").status == 2
    assert cli("measure", write(file, np.zeros(99)), "--method", "tonal", "--contours", path, "--force").status == 0
    assert pd.read_csv(path).empty


def test_the_spectrum_is_measured_inside_the_box(tmp_path):
    file = write(tmp_path / "a.wav", song([(0, 1, 500), (0, 1, 2000), (0, 1, 4000)]))
    rows = [(0.1, 0.9, 1000, 5000), (1.1, 1.9, 1000, 5000), (0.1, 0.9, 9000, 9500)]
    labels = pd.DataFrame(rows, columns=["start_s", "end_s", "low_hz", "high_hz"]).assign(file=str(file), label="x")
    tones, too_high, hiss = dunnock.measure(labels)[MEASURES[4:]].to_numpy()
    np.testing.assert_allclose(tones[:4], [3000, 1000, 2000, 4000], atol=100)
    np.testing.assert_allclose(hiss[:4], [3000, 4000 / 12**0.5, 1200, 4800], atol=100)
    # The mean log of an exponentially distributed power lies Euler's constant below the log of its mean.
    assert hiss[4] == pytest.approx(-10 * np.euler_gamma / np.log(10), abs=0.2) and tones[4] < -20
    assert np.isnan(too_high).all()


def test_the_contour_of_a_given_box_follows_the_sweep_inside_its_band(tmp_path):
    time_s = np.arange(RATE) / RATE - 0.3
    sweep = np.sin(2 * np.pi * (3000 + 20_000 * time_s / 2) * time_s) * (time_s >= 0) * (time_s < 0.1)
    file = write(tmp_path / "a.wav", 0.1 * sweep + song([(0, 1, 1000)], 1))
    rows = [(0.25, 0.45, 2500, 5500), (0.26, 0.45, np.nan, np.nan), (0.5, 0.5, 9000, 9500)]
    labels = pd.DataFrame(rows, columns=["start_s", "end_s", "low_hz", "high_hz"]).assign(file=str(file), label="x")
    boxed, whole_band, too_high = dunnock.measure(labels, contours=True)["contour"]
    np.testing.assert_allclose(boxed[[0, -1], 0], [0.3, 0.4], atol=0.004)
    np.testing.assert_allclose(boxed[2:-2, 1], 3000 + 20_000 * (boxed[2:-2, 0] - 0.3), atol=10)
    np.testing.assert_allclose(whole_band[:, 1], 1000, atol=5)
    assert too_high.shape == (0, 2)


def test_a_recording_that_breaks_off_keeps_only_its_whole_syllables(tmp_path):
    file = tmp_path / "a.flac"
    soundfile.write(file, song(), RATE)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    labels = pd.DataFrame(NOTES, columns=["start_s", "end_s", "label"]).assign(file=str(file))
    table = dunnock.measure(labels, method="energy")
    assert table["end_s"].tolist() == [0.4] and table.attrs["problems"][0].status == "partial"


def test_each_label_is_measured_on_its_own_channel(tmp_path):
    file = tmp_path / "duet.wav"
    soundfile.write(file, np.c_[song([(0.3, 0.4, 2000), (1, 1.1, 2000)]), song([(0.3, 0.4, 5000)]) / 2], RATE)
    labels = pd.DataFrame({"start_s": [0.3, 0.3, 1], "end_s": [0.4, 0.4, 1.1], "channel": [1, 2, 1]})
    table = dunnock.measure(iter([labels.assign(file=str(file), label="x")]))
    np.testing.assert_allclose(table[["channel", "peak_hz"]].astype(float), [[1, 2000], [2, 5000], [1, 2000]], 0.01)
    np.testing.assert_allclose(table["gap_s"], [0.6, np.nan, np.nan])
    unstated = labels[:2].assign(file=str(file), label=["x", "y"], channel=[1, np.nan])
    np.testing.assert_allclose(dunnock.measure(unstated, channel=2)["peak_hz"], [5000, 5000], 0.01)


def test_wiener_entropy_is_the_same_whatever_band_the_box_has(tmp_path):
    boxes = pd.DataFrame({"low_hz": [np.nan, 2800, 1000], "high_hz": [np.nan, 3200, 6000], "label": list("abc")})
    table = dunnock.measure(boxes.assign(file=str(write(tmp_path / "a.wav")), start_s=0.32, end_s=0.38))
    assert np.ptp(table["wiener_entropy_db"]) < 0.01 and table["wiener_entropy_db"].max() < -25


def test_a_summary_takes_its_intervals_over_recordings_and_not_syllables(tmp_path, cli):
    pitches = {"x/1": 3000, "x/2": 3100, "x/3": 3350, "x/4": 2950, "y/1": 5000}
    spans_s = [(0.1, 0.2), (0.3, 0.4), (1.7, 1.8)]
    for name, hz in pitches.items():
        write(tmp_path / f"{name}.wav", song([(*span, hz) for span in spans_s]))
    rows = [f"{name}.wav,{start},{end},a" for name in pitches for start, end in spans_s]
    (tmp_path / "labels.csv").write_text("\n".join(["file,start_s,end_s,label", *rows, "x/1.wav,1,1.1,noise"]))
    table = pd.read_csv(io.StringIO(cli("measure", tmp_path, "--summary", "--by", "bird").out))
    x, y = table[table["measure"] == "peak_hz"].to_dict("records")
    own = list(pitches.values())[:4]
    assert (x["bird"], x["label"], x["syllables"], x["recordings"]) == ("x", "a", 12, 4)
    expected = [3100, 3050, np.repeat(own, 3).std(ddof=1), *stats.ttest_1samp(own, 0).confidence_interval()]
    assert [x[name] for name in ("mean", "median", "sd", "mean_low", "mean_high")] == pytest.approx(expected, abs=3)
    assert y["mean"] == pytest.approx(5000, abs=3) and np.isnan(y["mean_low"])
    assert table.query("measure == 'gap_s'")["mean"].tolist() == pytest.approx([0.1, 0.1])  # not the pause of 1.3 s
    for wrong in (["--by", "cage"], ["--by", "label"], ["--summary", "--contours", tmp_path / "c.csv"]):
        assert cli("measure", tmp_path, *wrong).status == 2


def test_sound_without_labels_is_summarized_as_one_type_and_silence_as_none():
    table = dunnock.measure(song(), rate=RATE, method="energy", summary=True).set_index("measure")
    assert table.loc["peak_hz", ["label", "syllables"]].tolist() == ["unknown", 3]
    assert dunnock.measure(np.zeros(RATE), rate=RATE, method="energy", by="bird").empty
