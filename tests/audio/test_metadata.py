from datetime import datetime

import pytest
from audio_files import put_wav, riff_chunk

from dunnock.audio.metadata import clock_times, read_metadata
from dunnock.errors import UsageError


def recorded(folder, name, *, comment=None, guano=None):
    before = riff_chunk(b"LIST", b"INFO" + riff_chunk(b"ICMT", comment.encode() + b"\0")) if comment else b""
    after = riff_chunk(b"guan", f"GUANO|Version: 1.0\n{guano}\n".encode()) if guano else b""
    return put_wav(folder / name, before=before, after=after)


def moth(zone):
    return f"Recorded at 03:13:00 04/05/2025 ({zone}) during deployment 1234 at medium gain."


@pytest.mark.parametrize(
    ("name", "notes", "timezone", "expected"),
    [
        (
            "a.wav",
            {"guano": "Timestamp: 2020-01-02T03:04:05Z", "comment": moth("UTC")},
            "UTC+2",
            "2020-01-02T03:04:05+00:00",
        ),
        ("a.wav", {"guano": "Timestamp:2020-01-02 03:04:05-04:00"}, None, "2020-01-02T03:04:05-04:00"),
        ("a.wav", {"guano": "Timestamp: 2020-01-02T03:04:05"}, None, "2020-01-02T03:04:05"),
        ("a.wav", {"guano": "Timestamp: 2020-01-02T03:04:05"}, "Europe/Berlin", "2020-01-02T03:04:05+01:00"),
        ("a.wav", {"guano": "Timestamp: soon", "comment": moth("UTC")}, None, "2025-05-04T03:13:00+00:00"),
        ("20200101_000000.WAV", {"comment": moth("UTC-3:30")}, "UTC", "2025-05-04T03:13:00-03:30"),
        ("a.wav", {"comment": moth("UTC+10")}, None, "2025-05-04T03:13:00+10:00"),
        ("20250503_031300.WAV", {}, None, "2025-05-03T03:13:00"),
        ("SM3_0+1_20250503$031300.wav", {}, "-04:00", "2025-05-03T03:13:00-04:00"),
        ("S4A03895_20250503_$031300.wav", {}, "Europe/Berlin", "2025-05-03T03:13:00+02:00"),
        ("12345678_123456_20250503_031300_000.wav", {}, None, "2025-05-03T03:13:00"),
        ("20251303_031300.wav", {}, None, None),
        ("dawn.wav", {}, "UTC", None),
    ],
)
def test_start(tmp_path, name, notes, timezone, expected):
    start = read_metadata(recorded(tmp_path, name, **notes), timezone=timezone).start
    assert (start and start.isoformat()) == expected


def test_a_triggered_recording_has_a_place_but_no_time(tmp_path):
    path = recorded(tmp_path, "20250503_031300T.WAV", comment=moth("UTC"), guano="Loc Position: 52.5 -1.25")
    found = read_metadata(path, timezone=None)
    assert (found.start, found.latitude, found.longitude) == (None, 52.5, -1.25)
    assert "quiet stretches" in found.note


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../x", "UTC+99", "", "Europe"])
def test_an_unknown_zone_is_refused(tmp_path, zone):
    with pytest.raises(UsageError, match="time zone"):
        read_metadata(tmp_path / "a.wav", timezone=zone)


def test_clock_times_follow_a_change_of_summer_time(tmp_path):
    start = read_metadata(recorded(tmp_path, "20250330_015900.wav"), timezone="Europe/Berlin").start
    assert clock_times(start, [0.25, 120]).tolist() == [
        "2025-03-30T01:59:00.250+01:00",
        "2025-03-30T03:01:00.000+02:00",
    ]
    assert clock_times(datetime(2025, 12, 31, 23), [3600]).tolist() == ["2026-01-01T00:00:00.000"]
    assert clock_times(None, [1, 2]).tolist() == ["", ""]


def test_real_recorders(real_data):
    moth = read_metadata(real_data / "formats/bacpipe/242A2604603691DD_20250503_031300.WAV", timezone=None)
    assert (moth.start.isoformat(), moth.latitude) == ("2025-05-03T03:13:00+00:00", 52.146196)
    bats = read_metadata(real_data / "formats/batdetect2/AudiomothNoBatCalls.WAV", timezone=None)
    assert bats.start.isoformat() == "2024-09-03T19:31:30+01:00"
