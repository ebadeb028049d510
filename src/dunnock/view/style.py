"""Colours that colour-blind readers can tell apart, and one look for every figure."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.labels.events import NEGATIVE_LABELS, UNKNOWN

# Okabe and Ito's colours without the yellow, which is lost on white, then four of Paul Tol's.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#117733")
INK, MUTED, RULE = "#1d2730", "#5b6873", "#d9dee2"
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
    "axes.prop_cycle": cycler(color=PALETTE),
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
    """Draw inside this. Text is never taken as mathtext, so a log axis needs a plain formatter."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class _NotebookFigure(Figure):
    """Jupyter shows a plain figure only once pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        with styled():
            self.savefig(png, format="png")
        return png.getvalue()


@contextmanager
def figure(width_in: float, height_in: float) -> Iterator[Figure]:
    """A styled figure that needs no display and leaves pyplot's state alone."""
    with styled():
        yield _NotebookFigure(figsize=(width_in, height_in), layout="constrained")


def label_colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label, in alphabetical order; grey for negatives and `unknown`."""
    colours = cycle(PALETTE)
    return {
        label: MUTED if label.lower() in {UNKNOWN, *NEGATIVE_LABELS} else next(colours) for label in sorted(set(labels))
    }


def figure_uri(drawn: Figure) -> str:
    """The figure as the `src` of an image in a page."""
    svg = io.BytesIO()
    with styled():
        drawn.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri(svg.getvalue(), "image/svg+xml")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise UsageError(f"{path}: expected a picture's name, ending in one of {', '.join(PICTURE_SUFFIXES)}")


def save_figure(drawn: Figure, path: PathLike) -> None:
    check_picture_name(path)
    with styled(), atomic_write(path) as scratch:
        drawn.savefig(scratch, format=Path(path).suffix[1:].lower())
