import struct
from datetime import datetime

import pytest
from audio_files import put_wav, riff_chunk

from dunnock.audio.recorders.metadata import clock_times, read_metadata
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


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("POND_20250510_050000Z", "05:00:00+00:00"),
        ("20250510_050000_UTC", "05:00:00+00:00"),
        ("20250510_050000UTC-4", "05:00:00-04:00"),
        ("20250510_050000+1000", "05:00:00+10:00"),
        ("20250510_050000+05_30", "05:00:00+05:30"),
        ("Swift_20250510_050000_-0400", "05:00:00-04:00"),
        ("Swift_20250510_050000(-0330)", "05:00:00-03:30"),
        ("20250510T050000+1000_REC [-27.3866 152.8761]", "05:00:00+10:00"),
        ("20250510_050000Z_+40.1213-075.0015", "05:00:00+00:00"),
        ("20250510_050000Z-001", "05:00:00+00:00"),
        ("20250510_050000Z-1", "05:00:00+00:00"),
        ("S20250510T050000.250000+1000_E20250512T050001.250000+1000", "05:00:00.250000+10:00"),
        ("20250510_050000-20250510_060000Z", "05:00:00+00:00"),
        # The rest state no zone, and get the one that is given.
        ("20250510_050000-0001", "05:00:00+02:00"),
        ("20250510_050000-01", "05:00:00+02:00"),
        ("20250510_050000_+10.1213-075.0015", "05:00:00+02:00"),
        ("20250510_050000_Zwolle", "05:00:00+02:00"),
        ("20250510_050000_Z3", "05:00:00+02:00"),
        ("20250510_050000.5AFCD4F4", "05:00:00+02:00"),
        ("2025-05-10-birdnet-05:00:00", "05:00:00+02:00"),
        ("Wren-91-2025-05-10-birdnet-RTSP_1-05_00_07", "05:00:07+02:00"),
        ("REC20250510-050007", "05:00:07+02:00"),
        ("20250510050007", "05:00:07+02:00"),
        ("2025_05_10_05_00_07", "05:00:07+02:00"),
        ("2025-05-10_05h00m07s", "05:00:07+02:00"),
        ("Audio 2025-05-10 at 05.00.07", "05:00:07+02:00"),
        ("2025-05-10 05_30", "05:30:00+02:00"),
        ("20250510_0001", None),
        ("2025-05-10_0001", None),
        ("2025-05-10", None),
        ("20250230_050000", None),
        ("10-05-2025_05-00-00", None),
    ],
)
def test_start_in_a_name(tmp_path, name, expected):
    found = read_metadata(tmp_path / f"{name}.wav", timezone="Europe/Berlin")
    assert (found.start and found.start.isoformat(), found.note) == (expected and f"2025-05-10T{expected}", "")


@pytest.mark.parametrize(
    ("offset", "expected"), [("-5:00", "-05:00"), ("+5:30", "+05:30"), (" -0500", "-05:00"), ("+10", "+10:00")]
)
def test_guano_offsets_as_recorders_write_them(tmp_path, offset, expected):
    path = recorded(tmp_path, "20200101_000000.wav", guano=f"Timestamp:2025-05-10 05:00:00{offset}")
    assert read_metadata(path, timezone="UTC").start.isoformat() == f"2025-05-10T05:00:00{expected}"


def test_sound_analysis_pro_names_its_files_by_day_number(tmp_path):
    start = read_metadata(recorded(tmp_path, "G402_43362.29861683_9_19_8_17_41.wav")).start
    assert start == datetime(2018, 9, 19, 8, 17, 41, 683000)
    assert read_metadata(recorded(tmp_path, "G402_43362.29861683_3_19_8_17_41.wav")).start is None


def test_a_name_gives_the_zone_that_guano_lacks_only_for_the_same_time(tmp_path):
    for name, offset in [("20250510_050000+1000.wav", "+10:00"), ("20250509_190000Z.wav", "")]:
        path = recorded(tmp_path, name, guano="Timestamp:2025-05-10T05:00:00")
        assert read_metadata(path).start.isoformat() == f"2025-05-10T05:00:00{offset}"


@pytest.mark.parametrize(
    ("name", "guano", "said"),
    [
        ("20250510_050000.wav", "Timestamp: 10/05/2025 05:00", "Timestamp, '10/05/2025 05:00', cannot be read"),
        ("20250510_050000.wav", "Timestamp: 2025-05-10", "Timestamp, '2025-05-10', cannot be read"),
        ("20250510_050000.wav", "Timestamp: 2025-05-10 07:00:00+99:00", "cannot be read"),
        ("20250510_050000.wav", "Loc Position: by the pond", "Loc Position, 'by the pond', cannot be read"),
        ("20250510_050000_CST.wav", None, "CST in its name is not used"),
        ("20250401_120000_20250510_050000.wav", None, "several times"),
    ],
)
def test_what_is_stated_and_not_used_is_noted(tmp_path, name, guano, said):
    found = read_metadata(recorded(tmp_path, name, guano=guano))
    assert found.start == datetime(2025, 5, 10, 5) and said in found.note


@pytest.mark.parametrize(
    ("name", "originator", "stamp", "expected"),
    [
        ("T01.wav", b"ZOOM F3", b"2025-05-1005:00:07", datetime(2025, 5, 10, 5, 0, 7)),
        ("T01.wav", b"", b"2025:05:1005-00-07", datetime(2025, 5, 10, 5, 0, 7)),
        ("20240101_000000.wav", b"", b"2025-05-1005:00:07", datetime(2024, 1, 1)),
        ("T01.wav", b"Pro Tools", b"2025-05-1005:00:07", None),
        ("T01.wav", b"", b"0000-00-0000:00:00", None),
    ],
)
def test_broadcast_wave(tmp_path, name, originator, stamp, expected):
    chunk = riff_chunk(b"bext", (bytes(256) + originator.ljust(64, b"\0") + stamp).ljust(602, b"\0"))
    found = read_metadata(put_wav(tmp_path / name, before=chunk))
    assert (found.start, "an editor" in found.note) == (expected, originator == b"Pro Tools")


def test_a_song_meters_own_chunk(tmp_path):
    fields = [(0, b"\1\0"), (1, b"SM4"), (5, b"2025-05-10 05:00:00-04:00")]
    chunk = riff_chunk(b"wamd", b"".join(struct.pack("<HI", kind, len(body)) + body for kind, body in fields))
    start = read_metadata(put_wav(tmp_path / "a.wav", after=chunk), timezone="UTC").start
    assert start.isoformat() == "2025-05-10T05:00:00-04:00"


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
    assert bats.start is None and "quiet stretches" in bats.note, "a T.WAV that was renamed"
    assert read_metadata(real_data / "formats/wavinfo/A101_3.WAV").start == datetime(2018, 12, 31, 12, 40, 6)
    assert read_metadata(real_data / "formats/wavinfo/umid.wav").start is None, "saved by an editor"


def test_a_position_of_zero_is_no_position(tmp_path):
    found = read_metadata(recorded(tmp_path, "a.wav", guano="Loc Position: 0.000000 -0.000000"))
    assert (found.latitude, found.longitude) == (None, None)
    assert "0, 0 is not used" in found.note
    assert read_metadata(recorded(tmp_path, "b.wav", guano="Loc Position: 0 32.5")).longitude == 32.5


@pytest.mark.parametrize(
    ("name", "guano", "remark"),
    [
        ("19700101_000012.WAV", None, "probably not set"),
        ("20000109_050000.WAV", None, "probably not set"),
        ("a.wav", "Timestamp: 2106-02-07T06:28:15", "probably not set"),
        ("20240501_050000.wav", "Timestamp: 2024-01-03T05:00:00", "its name says 2024-05-01"),
        ("20240501_000000.wav", "Timestamp: 2024-04-30T22:00:00Z", ""),
    ],
)
def test_a_doubtful_clock_is_remarked_on(tmp_path, name, guano, remark):
    note = read_metadata(recorded(tmp_path, name, guano=guano)).note
    assert remark in note and bool(note) == bool(remark)
