"""HTML pages that escape every value and load nothing from the network."""

import base64
import math
import os
import re
from contextlib import suppress
from datetime import date
from pathlib import Path

import jinja2

from dunnock import __version__
from dunnock.files import PathLike, atomic_write
from dunnock.taxa.labels import common_name, scientific_name


def _percent(share: float | None, decimals: int = 0) -> str:
    return "–" if share is None or math.isnan(share) else f"{share:.{decimals}%}"


def duration_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def day_name(day: date | str, *, year: bool = True) -> str:
    """Write a date, or the start of an ISO time, as in "3 May 2026". An empty string gives a dash."""
    if isinstance(day, str):
        return day_name(date.fromisoformat(day[:10]), year=year) if day else "–"
    return f"{day.day}\xa0{day:%b}" + f"\xa0{day.year}" * year


def _counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["version"] = __version__
_templates.filters.update(
    percent=_percent, duration=duration_text, thousands="{:,.0f}".format, file_name=os.path.basename
)
_templates.filters.update(day=day_name, counted=_counted, name_parts=re.compile(r"(?<=[_/])").split)
_templates.filters.update(common_name=common_name, scientific_name=scientific_name)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render(template: str, **values: object) -> str:
    """Fill a template from `templates/`. Pages extend `base.html`, which needs a `title`."""
    # A file name that is not valid Unicode must not cost the page.
    return _templates.get_template(template).render(values).encode(errors="replace").decode()


def is_own_page(path: Path) -> bool:
    """Tell whether Dunnock made this file, so that a fresh one may take its place."""
    with suppress(OSError), path.open("rb") as page:
        return b'<meta name="generator" content="Dunnock">' in page.read(1000)
    return False


def write_page(path: PathLike, template: str, **values: object) -> None:
    with atomic_write(path) as scratch:
        _templates.get_template(template).stream(values).dump(str(scratch), "utf-8", errors="replace")
