"""Mono sound as a WAV file, or as bytes that a browser plays."""

import io
import wave

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.decoding.samples import as_float
from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write

MEDIA_TYPES = {"mp3": "audio/mpeg", "flac": "audio/flac", "wav": "audio/wav"}
_MP3_RATE = 32_000  # At this bit rate, the encoder would keep little above 16 kHz anyway.
_MP3_BITS_PER_S = 64_000


def write_wav(path: PathLike, samples: Floats, rate: int) -> None:
    """Write 16-bit mono, scaled down as a whole if it would clip."""
    with atomic_write(path) as scratch:
        scratch.write_bytes(encode(samples, rate, "wav"))


def encode(samples: Floats, rate: int, format: str = "mp3") -> bytes:
    """Encode a short mono clip as mp3 (8 kB a second), flac or wav. MEDIA_TYPES has the matching content type."""
    if format not in MEDIA_TYPES:
        raise UsageError(f"cannot encode {format!r}; choose from {', '.join(MEDIA_TYPES)}")
    if np.ndim(samples) != 1:
        raise UsageError(f"expected mono samples of shape (n,); got {np.shape(samples)}")
    samples = as_float(np.asarray(samples), "clip")
    if format == "mp3" and rate != _MP3_RATE:
        samples, rate = soxr.resample(samples, rate, _MP3_RATE), _MP3_RATE
    pcm = _as_int16(samples)
    encoded = io.BytesIO()
    if format == "wav":
        with wave.open(encoded, "wb") as file:
            file.setparams((1, 2, rate, len(pcm), "NONE", ""))
            file.writeframes(pcm.tobytes())
        return encoded.getvalue()
    with av.open(encoded, "w", format=format) as container:
        stream = container.add_stream(format, rate=rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if format == "mp3":
            stream.codec_context.bit_rate = _MP3_BITS_PER_S
            stream.codec_context.options = {"compression_level": "7"}  # LAME's quick mode takes half the time.
        frame = av.AudioFrame.from_ndarray(pcm[None] if len(pcm) else np.zeros((1, 1), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return encoded.getvalue()


def _as_int16(samples: Floats) -> NDArray[np.int16]:
    scale = 32768 / max(1.0, float(np.abs(samples).max(initial=0)))
    pcm: NDArray[np.int16] = np.minimum(np.rint(samples * scale), 32767).astype(np.int16)
    return pcm
