"""The notes that recorders leave in a file, found without decoding it."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dunnock.audio.decoding.container import open_container
from dunnock.audio.decoding.riff import wav_chunks
from dunnock.audio.decoding.samples import MAX_RATE
from dunnock.audio.recorders import song_meter
from dunnock.errors import AudioError


class Container(NamedTuple):
    """What FFmpeg reads from a header. The keys of `tags` are in lower case, and `duration_s` is an estimate."""

    tags: dict[str, str]
    is_mp4: bool = False
    rate: int = 0
    duration_s: float = 0.0


class Header:
    """A file's GUANO, Song Meter and Broadcast Wave notes, and its tags. All are empty if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        chunks = _note_chunks(path)
        lines = (line.partition(":") for line in chunks.get(b"guan", b"").decode(errors="replace").splitlines())
        self.guano = {key.strip(): text.strip(" \t\0") for key, _, text in lines}
        self.wamd = song_meter.wamd_fields(chunks.get(b"wamd", b""))
        self.bext = chunks.get(b"bext", b"")

    @cached_property
    def container(self) -> Container:
        with suppress(AudioError), open_container(self.path, for_tags=True) as opened:
            stream = opened.streams.audio[0]
            # Ogg keeps its tags with the stream.
            tags = {key.lower(): text for key, text in (*stream.metadata.items(), *opened.metadata.items())}
            return Container(
                tags, "mov" in opened.format.name, stream.codec_context.sample_rate, (opened.duration or 0) / 1e6
            )
        return Container({})

    @cached_property
    def time_expansion(self) -> int:
        """Give how many times slower than real time the file plays."""
        stated = re.fullmatch(r"(\d{1,3})(?:\.0*)?", self.guano.get("TE", ""))
        factor = int(stated[1]) if stated else int.from_bytes(self.wamd.get(song_meter.TIME_EXPANSION, b""), "little")
        # No recorder samples faster than the limit, so such a file is at its true speed already.
        return factor if factor > 1 and self.container.rate * factor <= MAX_RATE else 1

    @property
    def duration_s(self) -> float:
        """Estimate the length at true speed."""
        return self.container.duration_s / self.time_expansion


def _note_chunks(path: Path) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            for chunk in wav_chunks(file):
                if chunk.name in (b"guan", b"wamd", b"bext"):
                    file.seek(chunk.start)
                    found.setdefault(chunk.name, file.read(min(chunk.size, 1 << 20)))
    return found
