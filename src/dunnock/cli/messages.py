"""The library's log, as a person reads it."""

import logging
import os
import re
import sys
from contextlib import suppress
from pathlib import Path


class Messages(logging.Handler):
    """A log handler that prints each warning once, though several steps of a command may meet its cause."""

    def __init__(self) -> None:
        super().__init__()
        self._warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno == logging.WARNING:
            if message in self._warnings:
                return
            self._warnings.add(message)
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        lines = _with_relative_paths(message).split("\n")
        with suppress(BrokenPipeError):  # The work goes on, though nobody reads about it.
            print(prefix + "\n".join(map(without_controls, lines)), file=sys.stderr)


def without_controls(text: str) -> str:
    """Replace control characters, with which a label or a file name could command the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f]", "?", text)


def _with_relative_paths(message: str) -> str:
    """Shorten the absolute paths that are below the working folder, to show them as they would be typed."""
    with suppress(OSError):  # The folder may have been deleted.
        here = re.escape(f"{Path.cwd()}{os.sep}")
        return re.sub(rf"(?<![^\s'(=]){here}(?=\w)", "", message)
    return message
