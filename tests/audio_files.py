"""Audio files made without Dunnock's own code."""

import struct

import av
import numpy as np


def chirp(rate, seconds=2.0, at_s=1.0):
    """Faint noise with one 0.1 s whistle at 3 kHz."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(0).normal(0, 0.002, len(time))
    return (noise + 0.5 * np.sin(2 * np.pi * 3000 * time) * ((time >= at_s) & (time < at_s + 0.1))).astype("f4")


def onset_s(clip):
    return clip.start_s + np.argmax(np.abs(clip.samples) > 0.25) / clip.rate


def riff_chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def wav_bytes(pcm, rate=8000, *, stated=None, before=b"", after=b""):
    """16-bit WAV from int16 of shape (n,) or (n, channels), with the data length `stated` if that is given."""
    pcm = np.asarray(pcm, "<i2")
    channels = pcm.shape[1] if pcm.ndim == 2 else 1
    layout = riff_chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, rate, rate * 2 * channels, 2 * channels, 16))
    size = pcm.nbytes if stated is None else stated
    head = b"WAVE" + layout + before + b"data" + struct.pack("<I", size)
    return b"RIFF" + struct.pack("<I", min(len(head) + size + len(after), 2**32 - 1)) + head + pcm.tobytes() + after


def put_wav(path, seconds=2.0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav_bytes(chirp(8000, seconds) * 32767, **options))
    return path


def put_encoded(path, samples, rate, codec, *, format=None, options=None, codec_options=None):
    with av.open(str(path), "w", format=format, options=options or {}) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", options=codec_options or {})
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path
