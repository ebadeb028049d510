import http.server
import threading
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from audio_files import chirp, onset_s, put_encoded, put_wav, riff_chunk, wav_bytes

from dunnock.audio.chunks import read_clip
from dunnock.audio.decoding.pipe import Pipe
from dunnock.audio.finder import find_audio
from dunnock.audio.recording import Recording
from dunnock.audio.writing import encode, write_wav
from dunnock.errors import AudioError, UsageError

RAMP = (np.arange(40_000) % 30_000).astype("i2")


def read_all(source, **options):
    with Recording(source, **options) as recording:
        return np.concatenate(list(recording.blocks()), axis=1), recording


@pytest.mark.parametrize(
    ("format", "subtype", "rate"),
    [
        *(("WAV", subtype, 44_100) for subtype in ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
        *(("WAV", subtype, 8_000) for subtype in ["ULAW", "IMA_ADPCM"]),
        *((format, "PCM_24", 48_000) for format in ["WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC"]),
        ("WAV", "PCM_16", 384_000),
        ("RF64", "PCM_16", 8_000),
    ],
)
def test_samples_equal_libsndfiles(tmp_path, format, subtype, rate):
    path = tmp_path / "sound"
    soundfile.write(path, np.c_[chirp(rate), -0.5 * chirp(rate)], rate, subtype, format=format)
    samples, recording = read_all(path)
    tolerance = 0.01 if subtype == "IMA_ADPCM" else 1e-7
    np.testing.assert_allclose(samples.T, soundfile.read(path)[0], atol=tolerance)
    assert (recording.rate, recording.channels, recording.problem, samples.dtype) == (rate, 2, None, "f4")


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.opus", "a.ogg", "a.webm"])
def test_lossy_codecs_keep_times(tmp_path, name):
    if name == "a.ogg":
        soundfile.write(tmp_path / name, chirp(48_000), 48_000)
    else:
        put_encoded(tmp_path / name, chirp(48_000), 48_000, {"a.mp3": "mp3", "a.m4a": "aac"}.get(name, "libopus"))
    assert onset_s(read_clip(tmp_path / name)) == pytest.approx(1.0, abs=0.002)
    recording = read_all(tmp_path / name)[1]
    assert recording.problem is None
    assert recording.end_s == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("stated", [0, 1000, 10**9, 2**32 - 1])
@pytest.mark.parametrize("torn", [b"", b"\1"])
def test_a_wav_with_a_wrong_length_gives_all_that_is_there(tmp_path, stated, torn):
    (tmp_path / "a.wav").write_bytes(wav_bytes(RAMP, stated=stated) + torn)
    samples, recording = read_all(tmp_path / "a.wav")
    np.testing.assert_array_equal(samples[0] * 32768, RAMP)
    assert (recording.problem, recording.expected_s) == (None, pytest.approx(5, abs=0.01))
    assert ("5.0 s of the 62500.0 s" in recording.remark) if stated == 10**9 else recording.remark is None


@pytest.mark.parametrize("after", [riff_chunk(b"guan", b"x" * 9001), b"ID3\3" + b"\1" * 9000, b"\0" * 500])
def test_what_surrounds_the_sound_is_not_sound(tmp_path, after):
    (tmp_path / "a.mp3").write_bytes(wav_bytes(RAMP, before=riff_chunk(b"junk", b"odd"), after=after))
    np.testing.assert_array_equal(read_all(tmp_path / "a.mp3")[0][0] * 32768, RAMP)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_tags_that_are_not_utf8_do_no_harm(tmp_path, name):
    path = tmp_path / name
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        file.title = "Mxsange"
        file.write(chirp(16_000))
    assert b"Mxsange" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Mxsange", b"M\xe9sange"))
    assert onset_s(read_clip(path)) == pytest.approx(1, abs=0.002)
    if name == "a.wav":
        with path.open("rb") as piped:
            assert sum(map(len, Pipe(piped, rate=None, channels=1, encoding="s16le").blocks())) == 32_000


def test_variable_bitrate_mp3_without_a_length_header_is_read_whole(tmp_path):
    samples = np.r_[np.random.default_rng(0).normal(0, 0.2, 32_000), np.zeros(9 * 32_000)].astype("f4")
    for name, sound in [("loud-first.mp3", samples), ("quiet-first.mp3", samples[::-1].copy())]:
        put_encoded(tmp_path / name, sound, 32_000, "mp3", options={"write_xing": "0"}, codec_options={"abr": "1"})
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"TAG" + b"x" * 125)
        recording = read_all(tmp_path / name)[1]
        assert (recording.end_s, recording.problem) == (pytest.approx(10, abs=0.1), None)


@pytest.mark.parametrize("name", ["a.flac", "a.aiff", "a.ogg", "a.mp3", "a.m4a"])
def test_a_file_cut_short_is_partial(tmp_path, name):
    path = tmp_path / name
    if name == "a.m4a":
        put_encoded(path, chirp(16_000, 10), 16_000, "aac", options={"movflags": "faststart"})
    else:
        soundfile.write(path, chirp(16_000, 10), 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    recording = read_all(path)[1]
    assert "cut short" in recording.problem
    assert 3 < recording.end_s < 7.5
    assert not len(read_clip(path, start_s=9).samples)


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.mp3"])
def test_damage_in_the_middle_is_named(tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, chirp(16_000, 20, at_s=18), 16_000)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    path.write_bytes(data)
    assert read_all(path)[1].problem
    if name == "a.flac":
        assert onset_s(read_clip(path)) == onset_s(read_clip(path, start_s=15)) == pytest.approx(18, abs=0.001)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "0 bytes"),
        ("a.wav", wav_bytes([]), "only a header"),
        ("a.wav", b"Dear diary, " * 100, "not audio"),
        ("a.WAC", b"WAac", "Kaleidoscope"),
        ("a.w4v", wav_bytes(RAMP), "Kaleidoscope"),
        ("a.cbin", b"\0\1", "a.rec"),
        ("a.wav", wav_bytes(RAMP, 1), "sample rate is 1 Hz"),
        ("a.wav", wav_bytes(RAMP, 10**7), "sample rate"),
        ("a.wav", wav_bytes(RAMP.reshape(-1, 100)), "100 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AudioError, match=f"{name}.*{cause}"):
        Recording(tmp_path / name)


def test_reading_stops_when_much_is_lost(tmp_path):
    soundfile.write(tmp_path / "a.flac", chirp(4000, 200), 4000)
    data = (tmp_path / "a.flac").read_bytes()
    (tmp_path / "a.flac").write_bytes(data[: len(data) // 4] + data[len(data) * 3 // 4 :])
    recording = read_all(tmp_path / "a.flac")[1]
    assert ("damaged" in recording.problem, recording.end_s) == (True, pytest.approx(50, abs=3))


def test_an_absent_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(AudioError, match="No such file"):
        Recording(tmp_path / "a.wav")
    with pytest.raises(AudioError, match="not a file"):
        Recording(tmp_path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_samples_that_are_not_finite_fail(tmp_path, value):
    samples = chirp(8000)
    samples[9000] = value
    soundfile.write(tmp_path / "a.wav", samples, 8000, "FLOAT")
    for source in (tmp_path / "a.wav", samples):
        with pytest.raises(AudioError, match="NaN"):
            read_clip(source, rate=8000)


@pytest.mark.parametrize("name", ["list.wav", "list.m3u8", "list.ffconcat"])
def test_a_playlist_opens_nothing(tmp_path, name):
    requests = []

    class Witness(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)

    put_wav(tmp_path / "other.wav")
    with http.server.HTTPServer(("127.0.0.1", 0), Witness) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            for target in ("other.wav", f"http://127.0.0.1:{server.server_port}/a.mp3"):
                hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n"
                for script in (hls, f"ffconcat version 1.0\nfile {target}\n"):
                    (tmp_path / name).write_text(script)
                    with pytest.raises(AudioError, match="not audio"):
                        Recording(tmp_path / name)
        finally:
            server.shutdown()
    assert requests == []


@pytest.mark.parametrize("name", ["concat:a.wav", "pipe:0", "a%03d.wav", "a%20b?c#d.WAV", "$é 鳥.wav", "-i.wav"])
def test_any_name_is_a_plain_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    put_wav(tmp_path / name)
    assert onset_s(read_clip(name)) == pytest.approx(1, abs=0.001)


def test_cbin_takes_its_layout_from_the_rec_file(tmp_path):
    (tmp_path / "bird.1.cbin").write_bytes(np.c_[RAMP, -RAMP].astype(">i2").tobytes())
    (tmp_path / "bird.1.rec").write_text("File created: today\n\nADFREQ = 3.2000000e+004\nChans = 2\nSamples = 40000\n")
    samples, recording = read_all(tmp_path / "bird.1.cbin")
    np.testing.assert_array_equal(samples * 32768, [RAMP])
    np.testing.assert_array_equal(read_all(tmp_path / "bird.1.cbin", channel=2)[0] * 32768, [-RAMP])
    assert recording.rate == 32_000


def test_many_planar_channels(tmp_path):
    soundfile.write(tmp_path / "a.ogg", np.tile(chirp(16_000)[:, None], 10), 16_000)
    assert read_all(tmp_path / "a.ogg")[0].shape == (10, 32_000)


def test_arrays_in_either_layout_and_as_integers():
    for array in (np.c_[RAMP, -RAMP], np.array([RAMP, -RAMP]) / 32768):
        np.testing.assert_array_equal(read_all(array, rate=8000, channel=2)[0] * 32768, [-RAMP])
    with pytest.raises(UsageError, match="rate="):
        Recording(RAMP)
    with pytest.raises(AudioError, match="no channel 2"):
        Recording(RAMP, rate=8000, channel=2)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.aiff"])
def test_mutated_files_give_sound_or_an_audio_error(tmp_path, name):
    path, random = tmp_path / name, np.random.default_rng(0)
    soundfile.write(path, chirp(8000), 8000)
    clean = np.fromfile(path, "u1")
    for _ in range(60):
        mutated = clean[: random.choice([len(clean), random.integers(1, len(clean))])].copy()
        mutated[random.integers(0, min(len(mutated), random.choice([60, 10**6])), 3)] = random.integers(0, 256, 3)
        mutated.tofile(path)
        with suppress(AudioError):
            assert np.isfinite(read_clip(path, start_s=random.choice([0, 10])).samples).all()


def test_folders_are_searched_without_system_files(tmp_path):
    wanted = [put_wav(tmp_path / name) for name in ["site-a/X.WAV", "site-b/X.WAV", "é $ 鳥.flac"]]
    for name in ["._X.wav", ".Trashes/1/X.wav", "__MACOSX/X.wav", "notes.txt"]:
        put_wav(tmp_path / name)
    (tmp_path / "site-a" / "loop").symlink_to(tmp_path)
    assert find_audio([tmp_path, tmp_path / "site-a" / "X.WAV"]) == wanted
    with pytest.raises(UsageError, match="no such file"):
        find_audio([tmp_path / "typo"])


@pytest.mark.parametrize("rate", [8000, 22_050, 250_000])
@pytest.mark.parametrize("format", ["mp3", "flac", "wav"])
def test_encoded_clips_decode_elsewhere(tmp_path, format, rate):
    (tmp_path / "a").write_bytes(encode(chirp(rate), rate, format))
    samples, decoded_rate = soundfile.read(tmp_path / "a")
    assert np.argmax(np.abs(samples) > 0.25) / decoded_rate == pytest.approx(1, abs=0.002)


def test_a_loud_wav_is_turned_down_not_clipped(tmp_path):
    write_wav(tmp_path / "a.wav", np.array([0, 1, -4, 2.0]), 8000)
    assert soundfile.read(tmp_path / "a.wav")[0].tolist() == [0, 0.25, -1, 0.5]


def test_every_real_file_equals_libsndfile_or_names_its_cause(real_data):
    failed = set()
    for path in find_audio(real_data / "formats"):
        try:
            samples, recording = read_all(path)
        except AudioError:
            failed.add(path.name)
            continue
        np.testing.assert_allclose(samples.T, soundfile.read(path, always_2d=True)[0], atol=1e-4, err_msg=str(path))
        assert recording.problem is None
    assert failed == {
        "recording_20170716_230503.wac",
        "empty_2c.wav",
        "pcmwaveformat-24bit-4byte-48kHz-stereo.wav",
        "waveformatextensible-24bit-4byte-48kHz-stereo.wav",
    }
