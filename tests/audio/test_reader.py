import numpy as np
import pytest
from made_birds import RATE, STARTS_S, put, song

import dunnock
from dunnock.audio.reader import FileStatus, map_recordings
from dunnock.errors import AudioError, UsageError


def segment(audio, **options):
    return dunnock.segment(audio, method="energy", **options)


def test_one_bad_file_costs_one_file(tmp_path):
    put(tmp_path / "a.wav", song("low"))
    (tmp_path / "b.wav").write_text("not audio")
    put(tmp_path / "c.wav", np.r_[song("low"), np.nan], subtype="FLOAT")
    cut = put(tmp_path / "d.flac", song("low"))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    put(tmp_path / "e.wav", song("high"))
    table = segment(tmp_path)
    counts = table.groupby("file").size().to_dict()
    assert 1 < counts.pop(str(cut)) < 6
    assert counts == {str(tmp_path / "a.wav"): 6, str(tmp_path / "e.wav"): 6}
    assert [(problem.file, problem.status) for problem in table.attrs["problems"]] == [
        (str(tmp_path / name), status)
        for name, status in [("b.wav", "failed"), ("c.wav", "failed"), (cut.name, "partial")]
    ]


def test_nothing_readable_is_an_error_with_the_cause(tmp_path):
    with pytest.raises(UsageError, match="no audio files in"):
        segment(tmp_path)
    (tmp_path / "a.wav").touch()
    with pytest.raises(AudioError, match=r"a.wav: the file is empty"):
        segment(tmp_path)
    (tmp_path / "b.wav").touch()
    with pytest.raises(AudioError, match="none of the 2 recordings"):
        segment(tmp_path)


@pytest.mark.parametrize(
    "arranged", [lambda x: x, lambda x: [x], lambda x: np.c_[x, x], lambda x: np.r_[[x, x]], lambda x: x.astype("f8")]
)
def test_arrays_in_any_layout(arranged):
    np.testing.assert_allclose(segment(arranged(song("low")), rate=RATE)["start_s"], STARTS_S, atol=0.01)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(9), None, "needs its sample rate"),
        (np.zeros((3, 9)), RATE, r"may be recordings or channels; .* list\(samples\)"),
        ((np.zeros(9), RATE), None, r"got int; give samples as a NumPy array, and their rate as rate="),
        ([0.0, 0.1], RATE, "got float"),
        ([], None, "an empty list"),
        (None, None, "got NoneType"),
    ],
)
def test_wrong_arguments_say_what_was_expected(audio, rate, cause):
    with pytest.raises(UsageError, match=cause):
        segment(audio, rate=rate)


@pytest.mark.parametrize("kind", ["i2", "i4", "i8"])
def test_16_bit_samples_in_any_integer_type(kind):
    samples = (32767 * song("low")).astype(kind)
    np.testing.assert_allclose(segment(samples, rate=RATE)["start_s"], STARTS_S, atol=0.01)


@pytest.mark.parametrize("method", ["floor", "energy", "tonal"])
@pytest.mark.parametrize("length", [0, 1, RATE])
def test_no_sound_gives_no_rows_but_every_column(method, length):
    table = dunnock.measure(np.zeros(length), rate=RATE, method=method)
    assert table.empty and {"file", "start_s", "gap_s", "peak_hz", "centroid_hz"} <= set(table.columns)


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "CAF"])
def test_a_file_that_holds_less_than_its_header_states_is_read_and_remarked_on(tmp_path, caplog, format):
    path = put(tmp_path / "a.wav", song("low"), format=format)
    assert len(segment(path)) == 6 and not caplog.text
    path.write_bytes(path.read_bytes()[: -2 * RATE])
    table = segment(path)
    assert len(table) == 3 and not table.attrs["problems"]
    assert "holds 1.0 s of the 2.0 s in its header" in caplog.text


def test_syllables_across_the_edge_of_a_chunk_are_found_once():
    rate, lead_s = 8000, 59.15
    samples = np.r_[np.random.default_rng(0).normal(0, 0.002, round(lead_s * rate)), song("low", rate=rate)]
    np.testing.assert_allclose(segment(samples, rate=rate)["start_s"], lead_s + STARTS_S, atol=0.01)


def test_a_second_pass_keeps_the_problems_of_the_first_and_logs_only_new_ones(caplog):
    def work(status):
        return status.file.upper(), status

    fine, remarked = FileStatus("a", 1.0, "ok", ""), FileStatus("b", 1.0, "ok", "short header")
    cut, gone = FileStatus("c", 0.5, "partial", "cut"), FileStatus("a", 0.0, "failed", "gone")
    assert map_recordings(work, [fine, remarked, cut], "") == (["A", "B", "C"], [cut])
    assert map_recordings(work, [gone, remarked, cut], "", earlier=[cut])[1] == [cut, gone]
    assert caplog.messages == ["b: short header", "c: cut", "a: gone"]
