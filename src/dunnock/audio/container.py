"""Opening one audio file with FFmpeg, which may then open nothing else."""

import re
import stat
from math import isqrt
from pathlib import Path

import av
from av.container import InputContainer

from dunnock.audio.riff import understates_length, wav_chunks
from dunnock.audio.samples import check_limits
from dunnock.errors import AudioError

# No playlists or scripts (hls, dash, concat): FFmpeg refuses other formats before it reads what they point to.
_CONFINED = {
    "format_whitelist": "wav,w64,aiff,caf,au,flac,wv,mp3,aac,ogg,mov,matroska,asf,s16be",
    "protocol_whitelist": "file",
}


def open_container(path: Path) -> InputContainer:
    """A container with at least one audio stream, or an AudioError that names the cause."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError(f"{path}: not a file")
        if status.st_size == 0:
            raise AudioError(f"{path}: the file is empty (0 bytes)")
        if path.suffix.lower() in (".wac", ".w4v"):
            raise AudioError(f"{path}: Wildlife Acoustics' own compression; convert it to WAV with Kaleidoscope Lite")
        format_, options = ("s16be", _cbin_options(path)) if path.suffix.lower() == ".cbin" else _wav_options(path)
        container = av.open(
            f"file:{path.absolute()}", format=format_, container_options=_CONFINED | options, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        raise AudioError(f"{path}: not audio in a format that Dunnock reads, or its header is damaged") from error
    except (OSError, ValueError) as error:
        raise AudioError(f"{path}: cannot be opened: {getattr(error, 'strerror', error)}") from error
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        container.close()
        raise AudioError(f"{path}: it has no sound track that Dunnock can decode")
    return container


def _wav_options(path: Path) -> tuple[str | None, dict[str, str]]:
    with path.open("rb") as file:
        chunks = list(wav_chunks(file))
        if not chunks:
            return None, {}
        read_on = understates_length(file, chunks[-1])
    # FFmpeg searches the first packets for a hidden codec, at 20 µs a kB, while each packet costs 10 µs to pass on.
    # So it may search one packet only, and this size makes the sum of the two least.
    packet = min(max(isqrt(500 * path.stat().st_size), 1024), 1 << 16)
    options = {"max_size": packet, "max_probe_packets": 1, "probesize": 32, "ignore_length": int(read_on)}
    return "wav", {name: str(value) for name, value in options.items()}


def _cbin_options(path: Path) -> dict[str, str]:
    """EvTAF writes bare big-endian samples, and their rate and channel count in a .rec file."""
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
    check_limits(rate, channels, str(path))
    return {"sample_rate": str(rate), "ch_layout": f"{channels}C"}


def ogg_is_cut(path: Path) -> bool:
    """Ogg states no length, but a whole file ends with a whole page that is flagged as the last (RFC 3533)."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 70_000))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27:
        return True
    return not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
