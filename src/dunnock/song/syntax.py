"""The order in which a bird sings its syllables: bouts, transitions and repeats, and how stereotyped they are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dunnock.arrays import Floats
from dunnock.errors import LabelError, UsageError
from dunnock.labels.events import is_target
from dunnock.model.joining import SONG_GAP_S, SongJoining
from dunnock.song.intervals import block_numbers, jackknife_interval

START, END = "(start)", "(end)"
TABLES = ("summary", "bouts", "transitions", "types", "repeats")
_PLACE = ["file", "channel", "start_s", "end_s", "label"]
_INTERVALS = ["entropy_low_bits", "entropy_high_bits", "consistency_low", "consistency_high"]


class Syntax:
    """What `dunnock.syntax` returns. Every table starts with the columns in `by`.

    Attributes:
        summary: `bouts,syllables,types,entropy_bits,linearity,consistency,stereotypy`. With `by`, 95% intervals follow:
            `entropy_low_bits,entropy_high_bits,consistency_low,consistency_high`.
        bouts: `file,start_s,end_s,label,syllables,sequence`.
        transitions: `from,to,count,probability`, with `(start)` before each bout and `(end)` after it.
        types: `label,count`, the mean and SD of each type's duration and of the gap after it, `entropy_bits` and
            `mean_repeats`.
        repeats: `label,length,count,probability`: how often a type is sung so many times in a row.
        syllables: Those that were counted, in order, each with its `bout`, which is a row of `bouts`.
    """

    def __init__(
        self, syllables: pd.DataFrame, *, gap_s: float = SONG_GAP_S, by: Sequence[str] = (), min_syllables: int = 1
    ) -> None:
        self.gap_s, self.by = gap_s, list(by)
        # The `by` columns are replaced by a `part` number, so that they cannot clash with the columns made here.
        parts = syllables.groupby(self.by, dropna=False).ngroup() if by else pd.Series(0, syllables.index)
        self._parts = syllables[self.by].groupby(parts).first() if by else pd.DataFrame(index=[0])
        sung, bouts = _in_bouts(syllables.filter(_PLACE).assign(part=parts), SongJoining(gap_s, bouts=True))
        if not (bouts["syllables"] >= min_syllables).any():
            raise LabelError(f"no bout has {min_syllables} syllables; the longest has {bouts['syllables'].max()}")
        bouts = bouts[bouts["syllables"] >= min_syllables]
        sung = sung.assign(bout=bouts.index.get_indexer(pd.Index(sung["bout"]))).query("bout >= 0")

        transitions, repeats = _transitions(sung), _repeats(sung)
        types = _types(sung, transitions, repeats)
        self.syllables, self.bouts = self._with_by(sung), self._with_by(bouts)
        self.transitions, self.repeats = self._with_by(transitions), self._with_by(repeats)
        summary = _summary(sung, transitions, types)
        if by:
            summary[_INTERVALS] = [_intervals(rows) for _, rows in sung.groupby("part")]
        self.types, self.summary = self._with_by(types), self._with_by(summary)

    def _with_by(self, table: pd.DataFrame) -> pd.DataFrame:
        names = self._parts.loc[table["part"]].reset_index(drop=True)
        table = table.drop(columns=["part", *{"file", "channel"}.intersection(self.by, table)]).reset_index(drop=True)
        if taken := [name for name in self.by if name in table]:
            raise UsageError(f"cannot count by {taken[0]!r}, since the results have a column of that name")
        return pd.concat([names, table], axis=1)


def _in_bouts(syllables: pd.DataFrame, joining: SongJoining) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the typed syllables in order, each with its `bout` number, and the bouts, indexed by that number."""
    sung = syllables[is_target(syllables["label"]) & syllables["start_s"].notna()].drop_duplicates()
    if sung.empty:
        raise LabelError("there is no syllable with a type, a start and an end; syntax needs timed labels")
    if sung["label"].isin([START, END]).any():
        raise LabelError(f"{START} and {END} stand for the ends of a bout; give those syllables other labels")
    sung = sung.sort_values(["part", "file", "start_s", "end_s", "label"], ignore_index=True)
    # Two birds in one recording each have their own bouts, as if they had a recording each.
    apart = sung.assign(path=sung["file"], file=sung.groupby(["part", "file"]).ngroup(), bout=0)
    apart["bout"] = joining.numbers(apart)
    bouts = joining.join(apart).set_index("bout")
    bout_rows = bouts.index.get_indexer(pd.Index(apart["bout"]))
    sung = sung.assign(bout=apart["bout"]).iloc[np.argsort(bout_rows, kind="stable")]
    return sung, bouts.assign(file=bouts["path"]).drop(columns="path")


def _transitions(sung: pd.DataFrame) -> pd.DataFrame:
    following = sung.groupby("bout")["label"].shift(-1).fillna(END)
    firsts = sung.drop_duplicates("bout")
    onward = pd.DataFrame({"part": sung["part"], "from": sung["label"], "to": following})
    opening = pd.DataFrame({"part": firsts["part"], "from": START, "to": firsts["label"]})
    return _counted(pd.concat([opening, onward]))


def _repeats(sung: pd.DataFrame) -> pd.DataFrame:
    run = (sung["label"] != sung.groupby("bout")["label"].shift()).to_numpy().cumsum()
    runs = sung.groupby(run).agg(part=("part", "first"), label=("label", "first"), length=("label", "size"))
    return _counted(runs)


def _counted(events: pd.DataFrame) -> pd.DataFrame:
    """Count each distinct row, and add the `probability` of its last column given the others."""
    counts = events.groupby(list(events)).size().reset_index(name="count")
    return counts.assign(probability=counts["count"] / counts.groupby(list(events)[:-1])["count"].transform("sum"))


def _types(sung: pd.DataFrame, transitions: pd.DataFrame, repeats: pd.DataFrame) -> pd.DataFrame:
    next_start_s = sung.groupby("bout")["start_s"].shift(-1)
    timed = sung.assign(duration_s=sung["end_s"] - sung["start_s"], gap_s=next_start_s - sung["end_s"])
    types = timed.groupby(["part", "label"]).agg(
        count=("label", "size"),
        duration_s=("duration_s", "mean"),
        duration_sd_s=("duration_s", "std"),
        gap_s=("gap_s", "mean"),
        gap_sd_s=("gap_s", "std"),
    )
    surprise_bits = transitions["probability"] * np.log2(1 / transitions["probability"])
    types["entropy_bits"] = surprise_bits.groupby([transitions["part"], transitions["from"].rename("label")]).sum()
    types["mean_repeats"] = types["count"] / repeats.groupby(["part", "label"])["count"].sum()
    return types.reset_index()


def _summary(sung: pd.DataFrame, transitions: pd.DataFrame, types: pd.DataFrame) -> pd.DataFrame:
    """Compute Scharff and Nottebohm's (1991) scores. Each syllable makes one transition, to the next or to END."""
    onward = transitions[transitions["from"] != START]
    table = sung.groupby("part").agg(bouts=("bout", "nunique"), syllables=("bout", "size"), types=("label", "nunique"))
    commonest = onward.groupby(["part", "from"])["count"].max().groupby("part").sum()
    table["entropy_bits"] = (types["entropy_bits"] * types["count"]).groupby(types["part"]).sum() / table["syllables"]
    table["linearity"] = table["types"] / onward.groupby("part").size()
    table["consistency"] = commonest / table["syllables"]
    table["stereotypy"] = (table["linearity"] + table["consistency"]) / 2
    return table.reset_index()


def _intervals(sung: pd.DataFrame) -> list[float]:
    """Compute _INTERVALS for one bird or day. Linearity has none, since it keeps falling as song is added."""
    steps = sung.assign(to=sung.groupby("bout")["label"].shift(-1).fillna(END), block=block_numbers(sung["bout"]))
    table = steps.groupby(["label", "to", "block"]).size().unstack(fill_value=0)
    source = pd.factorize(table.index.get_level_values("label"))[0]

    def entropy_bits(counts: Floats) -> float:
        source_totals = np.bincount(source, counts)[source]
        return float(counts @ np.log2(source_totals.clip(1) / counts.clip(1)) / counts.sum())

    def consistency(counts: Floats) -> float:
        return float(pd.Series(counts).groupby(source).max().sum() / counts.sum())

    blocks = table.to_numpy(np.float64).T
    entropy, share = (np.array(jackknife_interval(blocks, score)) for score in (entropy_bits, consistency))
    return [*entropy.clip(0), *share.clip(0, 1)]
