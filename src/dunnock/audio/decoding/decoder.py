"""One pass of FFmpeg over a file, with every sample at its true place even after damage."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from dunnock.audio.decoding.container import frame_samples, ogg_is_cut, open_container
from dunnock.audio.decoding.riff import missing_bytes
from dunnock.audio.decoding.samples import check_rate_and_channels
from dunnock.errors import AudioError

BLOCK = 1 << 16
# Lossy codecs' time stamps and stated lengths are off by a frame or two even in intact files.
_SLACK_S = 0.1
# Reading stops when this much is missing in all, since the time stamps themselves may be what is damaged.
_MOST_LOST_S = 60.0


class Decoder:
    """A decoder that starts at sample 0, or at or before sample `near`. `position` is the number of the next sample."""

    def __init__(self, path: Path, near: int = 0) -> None:
        self.path = path
        self.problem: str | None = None
        self.position = 0
        self.remark: str | None = None
        self._container = open_container(path)
        self._stream = self._container.streams.audio[0]
        self._context = self._stream.codec_context
        self._codec, self._bit_rate = self._context.name, self._context.bit_rate
        self._format = self._container.format.name
        self.exact = (self._codec.startswith("pcm_") or self._codec == "flac") and self._format in (
            "wav", "w64", "aiff", "caf", "au", "s16be", "flac",
        )  # fmt: skip
        self._tick_s = float(self._stream.time_base or 0)
        self.expected_s = (self._stream.duration or 0) * self._tick_s or (self._container.duration or 0) / 1e6 or None
        if self._container.container_options.get("ignore_length") == "1" and self._bit_rate:
            self.expected_s = path.stat().st_size * 8 / self._bit_rate
        try:
            self._start(near)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._frames: Iterator[av.AudioFrame] = iter(())  # They refer back to self, which would keep both in memory.
        self._container.close()

    def _start(self, near: int) -> None:
        check_rate_and_channels(self._context.sample_rate, self._context.channels, str(self.path))
        if self._codec == "pcm_f24le":
            raise AudioError(
                f"{self.path}: its 24-bit samples lie in 4-byte slots, which programs fill in different ways;"
                " save it as plain 24-bit WAV"
            )
        if near:
            try:
                self._container.seek(near, stream=self._stream)
            except av.FFmpegError as error:
                raise AudioError(f"{self.path}: cannot seek in it") from error
        frames = self._decode()
        first = next(frames, None)
        if first is None:
            raise AudioError(f"{self.path}: it holds no sound that can be read, only a header")
        self._frames = chain([first], frames)
        self.rate, self.channels = first.sample_rate, first.layout.nb_channels
        check_rate_and_channels(self.rate, self.channels, str(self.path))
        self._first_tick = 0 if self.exact else first.pts or 0
        if near:
            self.position = first.pts or 0

    def _decode(self) -> Iterator[av.AudioFrame]:
        """Yield the frames that decode. A damaged packet shows as a jump in the time stamps, or as a short file."""
        pcm = re.match(r"pcm_[suf](\d+)", self._codec)
        stride = int(pcm[1]) // 8 * self._context.channels if pcm else 0
        try:
            for packet in self._container.demux(self._stream):
                if stride and packet.size % stride:
                    # The recorder stopped within a sample, and FFmpeg would refuse the whole packet.
                    whole: av.Packet[Any] = av.Packet(bytes(packet)[: packet.size - packet.size % stride])
                    whole.pts, packet = packet.pts, whole
                try:
                    yield from self._context.decode(packet)
                except av.FFmpegError:
                    continue
        except (av.FFmpegError, IndexError) as error:
            self._note_problem(f"reading stopped early ({getattr(error, 'strerror', 'a new stream begins')})")

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Yield arrays (channels, n) of the codec's type. Small frames are joined in C, as Python is slow per call."""
        waiting = av.AudioFifo()
        ticks = self._tick_s * self.rate
        slack = 0 if self.exact else _SLACK_S * self.rate
        shift, lost = self._first_tick * ticks, 0
        for frame in self._frames:
            if frame.sample_rate != self.rate or frame.layout.nb_channels != self.channels:
                self._note_problem(f"its sample rate or channels change at {self.position / self.rate:.1f} s")
                break
            gap = 0 if frame.pts is None else round(frame.pts * ticks - shift) - self.position
            if gap > slack:
                self._note_problem(
                    f"it is damaged at {self.position / self.rate:.1f} s, where {gap / self.rate:.2f} s are lost"
                )
                lost += gap
                if lost > _MOST_LOST_S * self.rate:
                    break
                yield from self._drain(waiting)
                yield from self._silence(gap)
            self.position += frame.samples
            if frame.samples >= BLOCK // 8 and not waiting.samples:
                yield frame_samples(frame)
                continue
            frame.pts = None
            try:
                waiting.write(frame)
            except ValueError:
                self.position -= frame.samples
                self._note_problem(f"its sample format changes at {self.position / self.rate:.1f} s")
                break
            if waiting.samples >= BLOCK:
                yield from self._drain(waiting)
        yield from self._drain(waiting)
        self._check_ending()

    def _drain(self, waiting: av.AudioFifo) -> Iterator[NDArray[Any]]:
        if (frame := waiting.read()) is not None:
            yield frame_samples(frame)

    def _silence(self, count: int) -> Iterator[NDArray[Any]]:
        self.position += count
        for done in range(0, count, BLOCK):
            yield np.zeros((self.channels, min(BLOCK, count - done)), np.int16)

    def _check_ending(self) -> None:
        end_s = self.position / self.rate
        # An MP3 states its length only in a LAME header, which also sets the start time; else FFmpeg estimates it.
        stated = self._format in ("flac", "aiff") or "mov" in self._format
        stated = stated or (self._format == "mp3" and bool(self._stream.start_time))
        if stated and self.expected_s and self.expected_s - end_s > (1e-6 if self.exact else 2 * _SLACK_S):
            self._note_problem(f"it is cut short: {end_s:.1f} s of {self.expected_s:.1f} s could be read")
        elif self._format == "ogg" and ogg_is_cut(self.path):
            self._note_problem(f"it is cut short after {end_s:.1f} s")
        elif self.exact and (planned_s := self._planned_s()) - end_s > _SLACK_S:
            # Recorders write the planned length first, so this is usually all that was recorded. But a copy that
            # broke off looks the same, which only the user can know.
            self.remark = (
                f"it holds {end_s:.1f} s of the {planned_s:.1f} s in its header, "
                "so the recorder stopped early or this copy is incomplete"
            )

    def _planned_s(self) -> float:
        if self._format in ("wav", "w64") and self._bit_rate:
            return self.position / self.rate + missing_bytes(self.path) * 8 / self._bit_rate
        return self._stream.frames / self.rate if self._format == "caf" else 0.0

    def _note_problem(self, problem: str) -> None:
        self.problem = self.problem or problem
