"""WAV or bare PCM from a pipe, handed on as soon as it arrives."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import av
from numpy.typing import NDArray

from dunnock.audio.decoding.container import frame_samples, open_input
from dunnock.audio.decoding.samples import check_rate_and_channels
from dunnock.errors import AudioError, UsageError

ENCODINGS = ("s16le", "s24le", "s32le", "f32le", "u8")
_NAME = "standard input"
_WAV_MARKS = (b"RIFF", b"RF64")
# A program that writes to a pipe cannot know the length, and states next to none or about 2 or 4 GB.
_REAL_LENGTHS = range(1024, 0x7FFF_0000)


class _Rejoined:
    """A stream of the bytes already read and then the rest, which does not wait for a full buffer."""

    def __init__(self, head: bytes, rest: BufferedIOBase) -> None:
        self._head, self._rest = head, rest
        self.interrupted = False

    def read(self, size: int) -> bytes:
        taken, self._head = self._head[:size], self._head[size:]
        try:
            return taken or (b"" if self.interrupted else self._rest.read1(size))
        except KeyboardInterrupt:
            # Ctrl-C is how live sound ends, and the sound so far must still be analysed.
            self.interrupted = True
            return b""


class Pipe:
    """Sound from a pipe. A WAV header decides the format; without one, `rate`, `channels` and `encoding` do."""

    def __init__(self, source: BufferedIOBase, *, rate: int | None, channels: int, encoding: str) -> None:
        if encoding not in ENCODINGS:
            raise UsageError(f"expected an encoding among {', '.join(ENCODINGS)}, got {encoding!r}")
        head = source.read(8)
        if not head:
            raise AudioError(f"{_NAME} ended before any sound came")
        if head[:4] in _WAV_MARKS:
            endless = head[:4] == b"RIFF" and int.from_bytes(head[4:], "little") not in _REAL_LENGTHS
            format_, options = "wav", {"ignore_length": str(int(endless))}
        elif rate is None:
            raise UsageError(f"{_NAME} is not WAV; for bare PCM give --rate, and pass other formats through ffmpeg")
        else:
            check_rate_and_channels(rate, channels, _NAME)
            format_, options = encoding, {"sample_rate": str(rate), "ch_layout": f"{channels}C"}
        # Probing would hold back the first seconds.
        options |= {"probesize": "32", "max_probe_packets": "0"}
        try:
            opened = open_input(_Rejoined(head, source), format_, options)
        except av.FFmpegError as error:
            raise AudioError(f"{_NAME}: its WAV header is damaged") from error
        self._container = opened
        context = opened.streams.audio[0].codec_context if opened.streams.audio else None
        if context is None or not context.name.startswith("pcm_") or not context.format or context.format.is_planar:
            raise AudioError(f"{_NAME}: this WAV is not plain PCM; pass it through ffmpeg")
        check_rate_and_channels(context.sample_rate, context.channels, _NAME)
        self.rate: int = context.sample_rate

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Yield arrays of shape (n, channels)."""
        with self._container as container:
            try:
                for frame in container.decode(audio=0):
                    yield frame_samples(frame).T
            except av.InvalidDataError:
                # The sound stopped in the middle of a sample.
                return
