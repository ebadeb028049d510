"""HTML pages that escape every value and load nothing from the network."""

import math
import os
from contextlib import suppress
from pathlib import Path

import jinja2

from dunnock import __version__
from dunnock.files import PathLike, atomic_write


def _percent(share: float | None, decimals: int = 0) -> str:
    return "–" if share is None or math.isnan(share) else f"{share:.{decimals}%}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["version"] = __version__
_templates.filters.update(percent=_percent, duration=_duration, thousands="{:,.0f}".format, file_name=os.path.basename)


def render(template: str, **values: object) -> str:
    """Fill a template from `templates/`. Pages extend `base.html`, which needs a `title`."""
    # A file name that is not valid Unicode must not cost the page.
    return _templates.get_template(template).render(values).encode(errors="replace").decode()


def is_own_page(path: Path) -> bool:
    """Whether Dunnock made this file, so that a fresh one may take its place."""
    with suppress(OSError), path.open("rb") as page:
        return b'<meta name="generator" content="Dunnock">' in page.read(1000)
    return False


def write_page(path: PathLike, template: str, **values: object) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8")
