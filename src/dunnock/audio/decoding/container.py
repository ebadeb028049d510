"""Opening one audio file with FFmpeg, which may then open nothing else."""

import re
import stat
from collections.abc import Sequence
from math import isqrt
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from dunnock.audio.decoding.riff import understates_length, wav_chunks
from dunnock.audio.decoding.samples import check_rate_and_channels
from dunnock.errors import AudioError

# No playlists or scripts (hls, dash, concat): FFmpeg refuses other formats before it reads what they point to.
_CONFINED = {
    "format_whitelist": "wav,w64,aiff,caf,au,flac,wv,mp3,aac,ogg,mov,matroska,asf,amr,s16be",
    "protocol_whitelist": "file",
}
# Recorders write tags in any encoding. Up to version 18, PyAV raises on those that are not UTF-8 unless it is told.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def open_input(source: Any, format_: str | None, options: dict[str, str]) -> InputContainer:
    """Call `av.open` to read a path or a stream of bytes."""
    container: InputContainer = av.open(source, "r", format=format_, container_options=options, **_ANY_TAGS)
    return container


def frame_samples(frame: av.AudioFrame) -> NDArray[Any]:
    """Give samples (channels, n) of the codec's type. `to_ndarray` would copy them, and lacks 64-bit integers."""
    dtype, count = _SAMPLE_TYPES[frame.format.name.removesuffix("p")], frame.samples
    planes: Sequence[Any] = frame.planes
    if len(planes) > 1:
        return np.stack([np.frombuffer(plane, dtype, count) for plane in planes])
    channels = frame.layout.nb_channels
    return np.frombuffer(planes[0], dtype, count * channels).reshape(count, channels).T


def open_container(path: Path, *, for_tags: bool = False) -> InputContainer:
    """Open a file that has an audio stream, or raise AudioError. `for_tags` opens it sooner, but decoding is slow."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError(f"{path}: not a file")
        if status.st_size == 0:
            raise AudioError(f"{path}: the file is empty (0 bytes)")
        if path.suffix.lower() in (".wac", ".w4v"):
            raise AudioError(f"{path}: Wildlife Acoustics' own compression; convert it to WAV with Kaleidoscope Lite")
        is_cbin = path.suffix.lower() == ".cbin"
        format_, options = ("s16be", _cbin_options(path)) if is_cbin else _wav_options(path, for_tags)
        container = open_input(f"file:{path.absolute()}", format_, _CONFINED | options)
    except av.FFmpegError as error:
        raise AudioError(f"{path}: not audio in a format that Dunnock reads, or its header is damaged") from error
    except (OSError, ValueError) as error:
        raise AudioError(f"{path}: cannot be opened: {getattr(error, 'strerror', error)}") from error
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        container.close()
        raise AudioError(f"{path}: it has no sound track that Dunnock can decode")
    return container


def _wav_options(path: Path, for_tags: bool) -> tuple[str | None, dict[str, str]]:
    with path.open("rb") as file:
        chunks = list(wav_chunks(file))
        if not chunks:
            return None, {}
        ignore_length = understates_length(file, chunks[-1])
    # FFmpeg searches the first packets for a hidden codec, at 20 µs a kB, while each packet costs 10 µs to pass on.
    # So it may search one packet only, and this size makes the sum of the two least.
    packet = 1024 if for_tags else min(max(isqrt(500 * path.stat().st_size), 1024), 1 << 16)
    options = {"max_size": packet, "max_probe_packets": 1, "probesize": 32, "ignore_length": int(ignore_length)}
    return "wav", {name: str(value) for name, value in options.items()}


def _cbin_options(path: Path) -> dict[str, str]:
    """Read the rate and channel count of EvTAF's bare big-endian samples from the .rec file beside them."""
    rec = path.with_suffix(".rec")
    if not rec.is_file():
        raise AudioError(f"{path}: its sample rate is in {rec.name}, which is not beside it")
    with rec.open(encoding="latin-1") as file:
        fields = dict(
            re.findall(r"(?m)^\s*(ADFREQ|Chans)\s*=\s*(\d{1,9}(?:\.\d*)?(?:[eE]\+?0*\d)?)", file.read(1 << 16))
        )
    if "ADFREQ" not in fields:
        raise AudioError(f"{path}: {rec.name} has no ADFREQ line to give the sample rate")
    rate, channels = round(float(fields["ADFREQ"])), round(float(fields.get("Chans", 1)))
    check_rate_and_channels(rate, channels, str(path))
    return {"sample_rate": str(rate), "ch_layout": f"{channels}C"}


def ogg_is_cut(path: Path) -> bool:
    """Tell whether an Ogg file is cut short. A whole one ends with a whole page flagged as the last (RFC 3533)."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 70_000))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27:
        return True
    is_last, header_size = page[5] & 4, 27 + page[26]
    return not is_last or len(page) < header_size + sum(page[27:header_size])
