import io
import logging
import sys
from contextlib import suppress
from datetime import datetime
from typing import Annotated, cast

import typer

from dunnock.cli import options
from dunnock.errors import UsageError

log = logging.getLogger(__name__)


def listen(
    model: options.ModelFile,
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="The sample rate of bare PCM. A WAV header states its own.")
    ] = None,
    channels: Annotated[int, typer.Option(min=1, metavar="N", help="How many channels bare PCM has.")] = 1,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="The encoding of bare PCM: s16le, s24le, s32le, f32le or u8.")
    ] = "s16le",
    channel: options.Channel = None,
    threshold: options.Threshold = None,
    keep_unknown: Annotated[
        bool, typer.Option("--keep-unknown", help="Also list the sounds that got no name, as unknown.")
    ] = False,
    start: Annotated[
        str | None, typer.Option(metavar="now|TIME", help="The clock time of the first sample, to fill in `time`.")
    ] = None,
    lat: options.Lat = None,
    lon: options.Lon = None,
    week: options.Week = None,
    species: options.Species = None,
    also: options.Also = None,
    quick: options.Quick = None,
) -> None:
    """Name syllables live, in WAV or PCM from standard input. Prints CSV rows as they come.

    \b
    Examples:
      arecord -f S16_LE -r 48000 -t raw | dunnock listen birds.dunnock --rate 48000 --start now
      ffmpeg -loglevel error -i dawn.m4a -f wav - | dunnock listen birds.dunnock
    """
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("pipe sound into this command, from arecord or ffmpeg; for files, use `dunnock analyze`")
    # Before the slow imports, as the recorder is already running.
    started = None if start is None else _clock_time(start)
    if sys.platform == "linux":
        import fcntl

        # Room for the seconds of live sound that come while the model loads, which the recorder would drop.
        with suppress(OSError):
            fcntl.fcntl(sys.stdin, fcntl.F_SETPIPE_SZ, 1 << 20)

    from dunnock.audio.decoding.pipe import Pipe
    from dunnock.labels.sheets.csv_out import write_csv
    from dunnock.model.loading import load_model
    from dunnock.model.species_filter import recorded_week
    from dunnock.model.stream import STREAM_COLUMNS, Stream

    if started and lat is not None:
        week = week or recorded_week(started)
    loaded = load_model(model).limited(lat, lon, week, species, also).with_looks(quick)
    pipe = Pipe(cast(io.BufferedIOBase, sys.stdin.buffer), rate=rate, channels=channels, encoding=encoding)
    stream = Stream(loaded, pipe.rate, threshold=threshold, keep_unknown=keep_unknown, channel=channel, start=started)
    log.info("Listening at %d Hz; each syllable is named within %.1f s", pipe.rate, stream.delay_s)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    print(*STREAM_COLUMNS, sep=",")
    with suppress(KeyboardInterrupt):
        for found in stream.follow(pipe.blocks()):
            write_csv(found, sys.stdout, header=False)


def _clock_time(given: str) -> datetime:
    try:
        return datetime.now().astimezone() if given == "now" else datetime.fromisoformat(given)
    except ValueError:
        raise UsageError(f"expected --start now, or a time like 2025-05-03T04:30:00+02:00; got {given!r}") from None
