import io
import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from dunnock.audio.writing import encode
from dunnock.errors import AudioError, UsageError
from dunnock.model.stream import Stream
from dunnock.synth.voice import RATE


@pytest.mark.parametrize("seed", range(2))
def test_any_blocks_give_the_rows_of_analyze_within_the_delay(seed, model, song):
    samples = np.tile(song, 2)
    stream, found, heard = Stream(model, RATE), [], 0
    for block in np.split(samples, np.sort(np.random.default_rng(seed).integers(len(samples), size=150))):
        found.append(stream.push(block))
        assert (found[-1]["start_s"] + stream.delay_s >= heard / RATE).all()
        heard += len(block)
    found.append(stream.finish())
    assert (found[-1]["start_s"] + stream.delay_s >= heard / RATE).all()
    expected = model.analyze(samples, rate=RATE).drop(columns="file")
    assert len(expected) > len(found[-1])
    pd.testing.assert_frame_equal(pd.concat(found, ignore_index=True), expected, atol=1e-5)


def test_channels_and_clock(model, song):
    stereo = np.column_stack([np.zeros_like(song), song])
    assert not list(Stream(model, RATE, channel=1).follow([stereo]))
    found = next(Stream(model, RATE, channel=2, start=datetime(2025, 5, 3, tzinfo=UTC)).follow([stereo]))
    assert found["time"][0] == f"2025-05-03T00:00:{found['start_s'][0]:06.3f}+00:00"


def test_misuse_is_named(model):
    with pytest.raises(AudioError, match="no channel 3"):
        Stream(model, RATE, channel=3).push(np.zeros((9, 2)))
    with pytest.raises(AudioError, match="NaN"):
        Stream(model, RATE).push(np.full(9, np.nan))
    stream = Stream(model, RATE)
    assert stream.finish().empty
    with pytest.raises(UsageError, match="finished"):
        stream.push(np.zeros(9))


@pytest.fixture
def listen(cli, model_file, monkeypatch):
    def run(content, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        return cli("listen", model_file, *options)

    return run


def test_every_way_of_piping_gives_the_same_rows(listen, model, song):
    wav = encode(song[: 4 * RATE], RATE, "wav")
    pcm = np.frombuffer(wav[44:], "<i2")
    expected = listen(wav).out
    assert pd.read_csv(io.StringIO(expected))["label"].tolist() == model.analyze(pcm, rate=RATE)["label"].tolist() != []
    for unknown in (b"\xff" * 4, bytes(4)):
        assert listen(wav[:4] + unknown + wav[8:40] + unknown + wav[44:]).out == expected
    assert listen(pcm.tobytes() + b"\0", "--rate", RATE).out == expected
    assert listen((pcm / 32768).astype("<f4").tobytes(), "--rate", RATE, "--encoding", "f32le").out == expected
    eight = np.outer(pcm, np.arange(8) == 7).astype("<i2")
    assert listen(eight.tobytes(), "--rate", RATE, "--channels", 8, "--channel", 8).out == expected


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [(b"", 1, "before any sound"), (bytes(99), 2, "--rate"), (b"RIFF1234", 1, "damaged")],
)
def test_what_is_not_sound_is_named(content, status, cause, listen):
    outcome = listen(content)
    assert outcome.status == status
    assert cause in outcome.err


def test_rows_come_while_the_pipe_is_open(model_file, model, song):
    first_s = model.analyze(song, rate=RATE)["start_s"][0]
    needed = round((first_s + Stream(model, RATE).delay_s + 0.2) * RATE)
    command = [sys.executable, "-m", "dunnock", "listen", model_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(encode(song, RATE, "wav")[: 44 + 2 * needed])
        process.stdin.flush()
        # A failure here must end the test and not hang it.
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        header, row = process.stdout.readline(), process.stdout.readline()
        watchdog.cancel()
        process.communicate()
    assert header.startswith(b"start_s,")
    assert float(row.split(b",")[0]) == pytest.approx(first_s, abs=1e-3)
    assert process.returncode == 0
