"""Runs the commands of a guide as they are written, in a folder with the demo's recordings."""

import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from rich.text import Text

from dunnock.cli.app import main
from dunnock.cli.demo.recordings import DAYS
from dunnock.cli.demo.reviewer import name_clusters, review_songs

GUIDES = Path(__file__).resolve().parents[1] / "guides"
_COMMANDS_AND_OUTPUT = re.compile(r"(```sh\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


class Terminal(io.StringIO):
    """Gets tables as a person sees them."""

    def isatty(self):
        return True


def follow(guide, truth):
    """The guide's text, with today's output in each `text` block that follows a block of commands.

    A block that opens with "…" is an excerpt: from the first line that starts as its own does, to the next empty one.
    """
    rounds = iter([DAYS[:2], [""]])  # The simulated reviewer does two days of the first survey, and all of the next.

    def run_block(match):
        block, commands, shown = match.groups()
        screen = Terminal()
        for program, *arguments in (shlex.split(line, comments=True) for line in commands.splitlines()):
            if program != "dunnock":
                continue
            if arguments[0] != "review" or len(arguments) > 2:
                run(arguments, screen)
            elif Path(arguments[1], "survey.json").exists():
                review_songs(Path(arguments[1]), truth, next(rounds))
            else:
                name_clusters(Path(arguments[1]), truth)
        plain = Text.from_ansi(screen.getvalue()).plain.replace(f"{Path.cwd()}/", "")
        output = re.sub(r"(?m) +$", "", plain).strip("\n")
        if shown and (excerpt := re.match(r"\n```text\n…\n(\S+ +\S*)", shown)):
            output = "…\n" + output[output.index(f"\n{excerpt[1]}") + 1 :].partition("\n\n")[0]
        return f"{block}\n```text\n{output}\n```\n" if shown else block

    return _COMMANDS_AND_OUTPUT.sub(run_block, (GUIDES / guide).read_text(encoding="utf-8"))


def run(arguments, screen):
    messages = io.StringIO()  # No terminal, so that no progress bar is drawn.
    messages.write = screen.write
    try:
        with redirect_stdout(screen), redirect_stderr(messages):
            main(arguments)
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"dunnock {shlex.join(arguments)} failed:\n{screen.getvalue()}") from None
