import struct

from made_birds import song

import dunnock
from dunnock.audio.writing import encode


def test_a_plot_names_only_what_is_likely_at_the_recordings_place_and_week(stand_in, tmp_path):
    """The high bird is there in summer only."""
    names = []
    for month in (1, 6):
        notes = f"GUANO|Version: 1.0\nTimestamp: 2025-0{month}-05T06:00:00Z\nLoc Position: 50 0\n".encode().ljust(100)
        body = encode(song("high", rate=32000), 32000, "wav")[8:] + b"guan" + struct.pack("<I", len(notes)) + notes
        (tmp_path / "a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
        names.append({text.get_text() for text in dunnock.plot(tmp_path / "a.wav", model="birdnet-3").axes[0].texts})
    assert ["High Whistler" in each for each in names] == [False, True]
