"""Positions, times and speeds as recorders and phones state them."""

import struct

import av
import numpy as np
import pytest
from audio_files import chirp, put_encoded, put_wav, riff_chunk, wav_bytes

from dunnock.audio.finder import find_audio
from dunnock.audio.recorders.coordinates import parse_degrees, parse_position
from dunnock.audio.recorders.metadata import read_metadata
from dunnock.audio.recording import Recording


def position(path):
    found = read_metadata(path)
    return found.latitude, found.longitude


def wamd(kind, value):
    return riff_chunk(b"wamd", struct.pack("<HIH", 0, 2, 1) + struct.pack("<HI", kind, len(value)) + value)


def put_tagged(path, tags, codec="aac", seconds=2):
    with av.open(str(path), "w", options={} if codec == "flac" else {"movflags": "use_metadata_tags"}) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(chirp(16000, seconds)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "-71.5",
        "-7.15E+01",
        "−71,5",
        "71.5W",
        "W71.5",
        "-71.5 w",
        "71.5° West",
        "71 30 W",
        "71:30:00W",
        "71-30-00 W",
        "71d 30m 0s W",
    ],
)
def test_a_longitude_in_any_notation(text):
    assert parse_degrees(text, "longitude") == -71.5


def test_degrees_and_minutes_read_back():
    rng = np.random.default_rng(0)
    forms = ["{d}°{m:02}'{s}\"{h}", "{h} {d} {m} {s}", "{sign}{d}º {m}′ {s}″", "{d}d{m}m{s}s{h}", "{d} {dm:.8f}' {h}"]
    for _ in range(200):
        d, m, s, is_south = rng.integers(90), rng.integers(60), rng.integers(600) / 10, rng.random() < 0.5
        text = rng.choice(forms).format(d=d, m=m, s=s, dm=m + s / 60, h="NS"[is_south], sign="-" * is_south)
        assert parse_degrees(text, "latitude") == pytest.approx((d + m / 60 + s / 3600) * (-1) ** is_south), text


@pytest.mark.parametrize(
    "text", ["", "91", "44 75", "44.5 30", "44.250.000", "44.25 W", "44 O", "44.25-", "N 44 S", "4415.0N"]
)
def test_what_is_no_latitude_is_refused(text):
    with pytest.raises(ValueError, match="latitude"):
        parse_degrees(text, "latitude")


@pytest.mark.parametrize(
    "text", ["44.25,-71.5", "(44.25, -71.5)", "44,25; -71,5", "44°15'N 71°30'W", "N44.25 W71.5", "+44.25-071.50+012.3/"]
)
def test_a_position_in_any_notation(text):
    assert parse_position(text) == (44.25, -71.5)


@pytest.mark.parametrize(
    ("kind", "value"),
    [(0x14, b",52.40000,N,1.20000,W"), (6, b"WGS84, 52.4, N, 1.2, W, 80\0"), (6, b"WGS84,52.4,-1.2,80")],
)
def test_a_song_meters_chunk_gives_the_position(tmp_path, kind, value):
    assert position(put_wav(tmp_path / "a.wav", after=wamd(kind, value))) == (52.4, -1.2)


def test_a_song_meters_summary_gives_the_position_of_the_day(tmp_path):
    rows = [
        "2024-May-01,05:01:00,52.4,n,1.2,w,5",
        "2024-May-09,05:01:00,52.4,n,1.2,w,5",
        "2024-May-11,05:01:00,3,S,4,E,5",
    ]
    (tmp_path / "POND_A_Summary.txt").write_text("\r\n".join(["DATE,TIME,LAT,,LON,,POWER(V)", *rows]))
    assert position(put_wav(tmp_path / "Data/POND_20240505_050000.wav")) == (52.4, -1.2)
    assert position(put_wav(tmp_path / "Data/POND_0+1_20240511_050000.wav")) == (-3, 4)
    assert position(put_wav(tmp_path / "Data/HEATH_20240505_050000.wav")) == (None, None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240501T050000+0100_REC [+52.40000-001.20000]", (52.4, -1.2)),
        ("20240501_050000_Dawn [27.2819 90.1361]", (27.2819, 90.1361)),
        ("20240501_050000_Dawn _-1.4763 178.8986_", (-1.4763, 178.8986)),
        ("20240501T050000+1000_Rec2_-18.2656+144.5564", (-18.2656, 144.5564)),
        ("20240501T050000+1000_REC [+00.0000+000.0000]", (None, None)),
        ("20240501_050000_12.5000-15.5000", (None, None)),
    ],
)
def test_a_frontier_labs_name_gives_the_position(tmp_path, name, expected):
    assert position(put_wav(tmp_path / f"{name}.wav")) == expected


@pytest.mark.parametrize(
    ("name", "tags", "start"),
    [
        (
            "a.flac",
            {"SensorLocation": "+52.4000-001.2000", "RecordingStart": "2024-05-01T05:00:00+0100"},
            "05:00:00+01",
        ),
        ("a.m4a", {"location": "+52.4000-001.2000/", "creation_time": "2024-05-01T04:00:00Z"}, "04:00:00+00"),
        (
            "a.3gp",
            {"location": "+52.4-001.2/", "creation_time": "2024-05-01T04:00:02Z", "com.android.version": "14"},
            "04:00:00+00",
        ),
        (
            "a.mov",
            {
                "com.apple.quicktime.location.ISO6709": "+52.4000-001.2000+080.000/",
                "com.apple.quicktime.creationdate": "2024-05-01T05:00:00+0100",
                "creation_time": "2024-06-01T12:00:00Z",
            },
            "05:00:00+01",
        ),
    ],
)
def test_tags_give_the_position_and_the_time(tmp_path, name, tags, start):
    # FFmpeg writes such tags only in the other kinds of MP4, and the reader goes by content.
    written = put_tagged(tmp_path / name.replace("3gp", "mp4"), tags, "flac" if name == "a.flac" else "aac")
    path = written.rename(tmp_path / name)
    assert find_audio(tmp_path) == [path]
    assert position(path) == (52.4, -1.2) and read_metadata(path).start.isoformat() == f"2024-05-01T{start}:00"


def test_a_phones_file_without_tags_has_no_time(tmp_path):
    assert read_metadata(put_encoded(tmp_path / "a.m4a", chirp(16000), 16000, "aac")).start is None


@pytest.mark.parametrize("notes", [riff_chunk(b"guan", b"GUANO|Version:1.0\nTE:4\n"), wamd(0x0F, b"\4\0")])
def test_a_time_expanded_file_is_read_at_its_true_speed(tmp_path, notes):
    path = put_wav(tmp_path / "a.wav", 2, after=notes)
    with Recording(path) as recording:
        assert sum(block.shape[1] for block in recording.blocks()) == 16000
        assert (recording.rate, recording.expected_s, recording.end_s) == (32000, 0.5, 0.5)
    assert "time-expanded 4 times" in read_metadata(path).note


@pytest.mark.parametrize(
    ("name", "quiet", "has_time"),
    [
        ("20240501_050000", [1, 1] + [-1] * 30 + [0] * 224, False),
        ("20240501_050000", [0] * 768 + [900, 1, 1] + [-1] * 30 + [0] * 224, False),
        ("20240501_050000", [0] * 768, True),
        ("pond", [0] * 768, True),
        ("pond", [], False),
    ],
)
def test_a_triggered_audiomoth_file_has_times_only_once_it_is_expanded(tmp_path, name, quiet, has_time):
    comment = b"Recorded at 05:00:00 01/05/2024 (UTC) by AudioMoth 1. Amplitude threshold was 4%.\0"
    sound = np.round(chirp(8000) * 32767)
    tags = riff_chunk(b"LIST", b"INFO" + riff_chunk(b"ICMT", comment))
    (path := tmp_path / f"{name}.wav").write_bytes(wav_bytes(np.r_[sound, quiet, sound], before=tags))
    assert bool(read_metadata(path).start) == has_time
