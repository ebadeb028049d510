"""Praat TextGrids. The long and the short form hold the same numbers and strings; the long one adds comments."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.extents import read_extents
from dunnock.labels.sheets.tables import Sheet

_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|![^\n]*|(?<![^\s=])([+-]?\.?\d[\d.eE+-]*+)(?!\S)|(\n)')
# Events that overlap go in further tiers, "label 2" and so on, which read back as one.
_TIER = "label"
_Interval: TypeAlias = tuple[float, float, str]


def sniff(sheet: Sheet) -> bool:
    return bool(re.match(r'\s*File type = "ooTextFile[^\n]*\s*(Object class = )?"TextGrid"', sheet.opening))


class _Values:
    """A reader of a TextGrid's numbers and strings, in order."""

    def __init__(self, text: str, path: Path) -> None:
        self._tokens, self._path, self.line = _TOKEN.finditer(text), path, 1

    def _next(self, group: int, expected: str) -> str:
        for token in self._tokens:
            self.line += token[0].count("\n")
            if token.lastindex == group:
                return token[group]
            if token.lastindex in (1, 2):
                break
        raise LabelError(f"{self._path} line {self.line}: expected {expected}; the TextGrid is damaged or cut short")

    def text(self) -> str:
        return self._next(1, "text in quotation marks").replace('""', '"')

    def number(self) -> float:
        written = self._next(2, "a number")
        try:
            return float(written)
        except ValueError as error:
            raise LabelError(f"{self._path} line {self.line}: {written[:40]!r} is not a number") from error

    def counted_items(self) -> range:
        return range(int(min(max(self.number(), 0), 1e9)))

    def expect_end(self) -> None:
        if any(token.lastindex in (1, 2) for token in self._tokens):
            raise LabelError(f"{self._path} line {self.line}: more follows than the TextGrid's `size` lines announce")


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    """Read the named tier, or else the only one with labels. Empty intervals are gaps; points have no length."""
    path, tier = sheet.path, label_column
    tiers = _read_tiers(_Values(sheet.utf8.decode(), path))
    if tier is not None:
        chosen = [name for name in tiers if name == tier] or [name for name in tiers if name.lower() == tier.lower()]
        if not chosen:
            raise LabelError(f"{path}: there is no tier {tier!r}; it has {', '.join(tiers)}")
    elif len(chosen := [name for name in tiers if tiers[name]]) > 1:
        raise LabelError(f"{path}: the labels could be in tier {' or '.join(chosen)}; choose one with --label-column")
    table = pd.DataFrame(tiers[chosen[0]] if chosen else [], columns=["line", "start_s", "end_s", "label"])
    return table.set_index("line").rename_axis(None).sort_values(["start_s", "end_s"], kind="stable").assign(file="")


def _read_tiers(values: _Values) -> dict[str, list[tuple[int, float, float, str]]]:
    tiers: dict[str, list[tuple[int, float, float, str]]] = defaultdict(list)
    _heading = values.text(), values.text(), values.number(), values.number()
    for _ in values.counted_items():
        kind, name, _start, _end = values.text(), values.text(), values.number(), values.number()
        rows = tiers[_TIER if re.fullmatch(rf"{_TIER} \d+", name) else name]
        for _ in values.counted_items():
            start_s = values.number()
            line = values.line
            end_s = values.number() if kind == "IntervalTier" else start_s
            if label := values.text().strip():
                rows.append((line, start_s, end_s, label))
    values.expect_end()
    return tiers


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    rows = sorted(zip(table["start_s"].round(6), table["end_s"].round(6), table["label"], strict=True))
    recorded_s = max([*read_extents(table, lengths_s)["length_s"], *lengths_s.values()], default=1.0)
    length_s = max([round(recorded_s, 6), 1e-6, *(end_s for _, end_s, _ in rows)])
    intervals, points = [row for row in rows if row[1] > row[0]], [row for row in rows if row[1] == row[0]]
    tiers = [("IntervalTier", list(_with_gaps(tier, length_s))) for tier in _layers(intervals) or [[]]]
    tiers += [("TextTier", tier) for tier in _layers(points)]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {length_s:.6f}\n')
        file.write(f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n")
        for number, (kind, items) in enumerate(tiers, 1):
            file.writelines(f"    {line}\n" for line in _tier_lines(number, kind, items, length_s))


def _layers(rows: list[_Interval]) -> list[list[_Interval]]:
    """Deal sorted events into as few tiers as hold them without overlap, the top tier first."""
    tiers: list[list[_Interval]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for row in rows:
        while busy and (busy[0][0] < row[0] or busy[0][0] == row[0] < row[1]):
            heapq.heappush(free, heapq.heappop(busy)[1])
        if not free:
            free.append(len(tiers))
            tiers.append([])
        number = heapq.heappop(free)
        tiers[number].append(row)
        heapq.heappush(busy, (row[1], number))
    return tiers


def _with_gaps(tier: list[_Interval], length_s: float) -> Iterator[_Interval]:
    reached_s = 0.0
    for row in tier:
        if row[0] > reached_s:
            yield reached_s, row[0], ""
        yield row
        reached_s = row[1]
    if length_s > reached_s:
        yield reached_s, length_s, ""


def _tier_lines(number: int, kind: str, items: list[_Interval], length_s: float) -> Iterator[str]:
    name, plural = _TIER if number == 1 else f"{_TIER} {number}", "points" if kind == "TextTier" else "intervals"
    yield f"item [{number}]:"
    for line in (f'class = "{kind}"', f'name = "{name}"', "xmin = 0", f"xmax = {length_s:.6f}"):
        yield f"    {line}"
    yield f"    {plural}: size = {len(items)}"
    for count, (start_s, end_s, label) in enumerate(items, 1):
        quoted = '"' + label.replace('"', '""') + '"'
        yield f"    {plural} [{count}]:"
        if kind == "TextTier":
            yield from (f"        number = {start_s:.6f}", f"        mark = {quoted}")
        else:
            yield from (f"        xmin = {start_s:.6f}", f"        xmax = {end_s:.6f}", f"        text = {quoted}")
