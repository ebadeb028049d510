"""One look for every Matplotlib figure, and saving one."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.rcsetup
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.view.colours import INK, MUTED, PALETTE, RULE
from dunnock.view.html import data_uri

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

# Matplotlib's own font lacks Chinese, Japanese, Korean, Thai and the Indian scripts.
_WIDE_FONTS = {
    "Arial Unicode MS",
    "Leelawadee UI",
    "Malgun Gothic",
    "Microsoft YaHei",
    "Nirmala UI",
    "Noto Sans CJK JP",
}

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.family": ["sans-serif", *sorted(_WIDE_FONTS.intersection(fontManager.get_font_names()))],
    "font.size": 10,
    "grid.color": RULE,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "dunnock",
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style within the block. Text is never taken as mathtext, so a log axis needs a plain formatter."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class _NotebookFigure(Figure):
    """A figure that Jupyter shows even if pyplot has not been set up."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        with styled():
            self.savefig(png, format="png")
        return png.getvalue()


@contextmanager
def figure(width_in: float, height_in: float) -> Iterator[Figure]:
    """Make a styled figure that needs no display and leaves pyplot's state alone."""
    with styled():
        yield _NotebookFigure(figsize=(width_in, height_in), layout="constrained")


def figure_uri(drawn: Figure) -> str:
    """Encode a figure as the `src` of an image in a page."""
    svg = io.BytesIO()
    with styled():
        drawn.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri(svg.getvalue(), "image/svg+xml")


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise UsageError(f"{path}: expected a picture's name, ending in one of {', '.join(PICTURE_SUFFIXES)}")


def save_figure(drawn: Figure, path: PathLike) -> None:
    check_picture_name(path)
    with styled(), atomic_write(path) as scratch:
        drawn.savefig(scratch, format=Path(path).suffix[1:].lower())
