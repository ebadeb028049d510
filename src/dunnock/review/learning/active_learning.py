"""Active learning: which of a survey's songs to review first, so that the model learns most from them."""

import logging
import math
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Floats, Ints, unit
from dunnock.audio.chunks import CHUNK_S
from dunnock.describe.voices import group_voices
from dunnock.errors import MissingExtra, ModelError
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS, is_target
from dunnock.model.joining import SongJoining
from dunnock.model.loading import load_model
from dunnock.model.model import Model
from dunnock.model.pooling import average_rows
from dunnock.review.learning import Progress
from dunnock.review.learning.models import latest_model
from dunnock.review.learning.sampling import by_file, chunks_of, find_boxes, find_sounds, sample_chunks
from dunnock.store.decisions import match_decisions, read_decisions
from dunnock.survey.folder import Survey

log = logging.getLogger(__name__)

MOST_CARDS = 500
_LONGEST_CARD_S = 5.0  # from its first syllable's start to its last one's
_CHUNKS_OF_CLASSES = 100  # shared out among the classes found, since a random sample would miss the rare ones


def active_learning_queue(survey: Survey, table: pd.DataFrame, model: Model | PathLike | None = None) -> pd.DataFrame:
    """Choose the songs that the model would learn most from, among a sample of all detected sounds, named or not.

    Args:
        survey: Its decided songs are left out. If it keeps no descriptions, or the model's weights cannot be had, the
            songs are those of `table`.
        table: Its detections: EVENT_COLUMNS, and the probability as `score`.
        model: The model to improve. Default: the survey's latest.

    Returns:
        A row per syllable: `card`, counted from 0 in the order to show; `row` in `table`, or −1; EVENT_COLUMNS and
        `probability`, as the model has them.
    """
    model = model or latest_model(survey)
    decisions = read_decisions(survey.folder, pending=True)
    decisions = decisions[decisions["verdict"] != "marked"]
    # Each new model gets another sample.
    seed = zlib.crc32(Path(model).name.encode()) if isinstance(model, str | Path) else 0
    chunks = pd.concat([sample_chunks(survey, seed), _chunks_of_classes(table, seed)])
    predicted = None
    if model and survey.hearing:
        try:
            predicted = _predicted(survey, _for_survey(model, [*survey.classes, *decisions["label"]]), chunks)
        except MissingExtra as error:  # A reviewer's machine need not be one that can analyse.
            log.warning("Only the survey's detections are offered for teaching, since its model cannot run: %s", error)
    sounds, values = predicted or _detected(table, chunks)

    joining = survey.joining
    card = _card_numbers(sounds, values, joining)
    cards = sounds.assign(
        label=joining.song_labels(sounds["label"]),
        site=sounds["file"].map(survey.files.set_index("file")["site"]),
        doubt=sounds["probability"] * (1 - sounds["probability"]),
        decided=match_decisions(sounds, decisions) >= 0,
    )
    per_card = {"file": "first", "label": "first", "site": "first", "doubt": "sum", "decided": "any"}
    cards = cards.groupby(card).agg(per_card)
    by_card = np.argsort(card, kind="stable")
    order = active_learning_order(cards, average_rows(values[by_card], card[by_card], len(cards)))

    queue = sounds.assign(card=pd.Index(order).get_indexer(pd.Index(card)))
    queue = queue[queue["card"] >= 0].sort_values(["card", "start_s"], ignore_index=True)
    near = np.flatnonzero(table["file"].isin(queue["file"]))
    rows = np.r_[near, -1][find_sounds(queue, table.iloc[near])]
    return queue.assign(row=rows)[["card", "row", *EVENT_COLUMNS, "probability"]]


def active_learning_order(cards: pd.DataFrame, values: Floats) -> Ints:
    """Give the positions of the best cards, each chosen for its uncertainty and for differing from those before it.

    `cards` has `file`, `label`, `site`, `decided`, and `doubt`: the sum of p(1 − p) over its syllables. `values` has
    their mean descriptions. The decided cards count as shown already.
    """
    # All sounds have much in common, so similarity is measured after taking out the mean.
    directions = unit((values - values.sum(axis=0) / max(1, len(values))).astype(np.float32))
    kinds = [pd.factorize(cards[name].fillna(""))[0] for name in ("file", "label", "site")]
    doubt, left = cards["doubt"].to_numpy(), ~cards["decided"].to_numpy(bool)
    similarity, shown = np.zeros(len(cards)), np.zeros((len(kinds), len(cards)))

    def show(card: int) -> None:
        left[card] = False
        np.maximum(similarity, directions @ directions[card], out=similarity)
        for count, kind in zip(shown, kinds, strict=True):
            count += kind == kind[card]

    for card in np.flatnonzero(~left)[:MOST_CARDS]:
        show(card)
    order = []
    for _ in range(min(MOST_CARDS, left.sum())):
        worth = (1 - similarity) * np.sqrt(doubt / (1 + shown).prod(axis=0))
        order.append(int(np.where(left, worth, -np.inf).argmax()))
        show(order[-1])
    return np.array(order, int)


def rescored(survey: Survey, table: pd.DataFrame, model: Model | PathLike, progress: Progress | None = None) -> Floats:
    """Give another model's probability for the label of each row of `table`, or NaN if no description is kept."""
    model = _for_survey(model, table["label"].unique())
    probabilities = np.full(len(table), np.nan)
    if survey.hearing != model.hearing:
        return probabilities
    chunks, boxes = chunks_of(table), table[BOX_COLUMNS].to_numpy(np.float64)
    classes = pd.Index(model.classes).get_indexer(pd.Index(table["label"]))
    rows_of, done = chunks.groupby(["file", "chunk"], observed=True).indices, 0
    for file, extracted in survey.heard(by_file(chunks)):
        scored = model.score(extracted.boxes, extracted.described).take(extracted.own)
        for chunk in np.unique(scored.boxes[:, 0] // CHUNK_S):
            rows = np.asarray(rows_of.get((file, chunk), ()), int)
            found = find_boxes(boxes[rows], scored.boxes)
            known = (found >= 0) & (classes[rows] >= 0)
            probabilities[rows[known]] = scored.probabilities[found[known], classes[rows[known]]]
            done += len(rows)
        if progress:
            progress("Scoring the survey again", done / len(table))
    return probabilities


def _card_numbers(sounds: pd.DataFrame, values: Floats, joining: SongJoining) -> Ints:
    """Give each sound its card: one voice in a short piece of a song. In a chorus, a song may span several birds."""
    song = joining.numbers(sounds)
    piece = (sounds["start_s"] - sounds["start_s"].groupby(song).transform("min")) // _LONGEST_CARD_S
    boxes, voice = sounds[BOX_COLUMNS].to_numpy(np.float64), np.zeros(len(sounds), int)
    if values.size and not joining.bouts:
        for members in piece.groupby([song, piece]).indices.values():
            rows = np.asarray(members)[~np.isnan(boxes[members, 2])]
            voice[rows] = group_voices(boxes[rows], unit(values[rows].astype(np.float32)))
    return piece.groupby([song, piece, voice]).ngroup().to_numpy()


def _chunks_of_classes(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    rng, rows_of = np.random.default_rng(seed), table.groupby("label", observed=True).indices
    each = math.ceil(_CHUNKS_OF_CLASSES / max(1, len(rows_of)))
    drawn = [row for rows in rows_of.values() for row in rng.choice(rows, each)]
    return chunks_of(table.iloc[drawn].astype({"file": str}))


def _for_survey(model: Model | PathLike, labels: Iterable[str]) -> Model:
    """Load a model, and limit a ready-made one to the species that were found, since most others are not local."""
    model = model if isinstance(model, Model) else load_model(model)
    found = {*labels, *model.listed_classes}.intersection(model.classes)
    return model.limited(species=sorted(found)) if model.keeps_species and found else model


def _predicted(survey: Survey, model: Model, chunks: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
    """Give every sound of these chunks with its likeliest class, and the sounds' descriptions."""
    if model.hearing != survey.hearing:
        raise ModelError(
            f"the model describes sound differently from the one that made {survey.folder}, so it cannot be taught here"
        )
    files, predictions, values = [], [], []
    for file, extracted in survey.heard(by_file(chunks)):
        predicted = model.guess_heard(extracted)
        predicted = predicted.take(np.flatnonzero(predicted.is_likeliest()))
        predictions.append(predicted)
        files += [file] * len(predicted.boxes)
        values.append(extracted.described.values[find_boxes(predicted.boxes, extracted.boxes)].astype(np.float16))
    sounds = model.prediction_table(predictions, np.zeros(len(model.classes)), keep_unknown=True)
    sounds.insert(0, "file", pd.Series(files, dtype=str))
    wanted = is_target(sounds["label"].astype(str)).to_numpy()
    return sounds[wanted].reset_index(drop=True), np.concatenate(values or [np.zeros((0, 0), np.float16)])[wanted]


def _detected(table: pd.DataFrame, chunks: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
    """Give the detections in these chunks as `_predicted` does, but with empty descriptions."""
    sounds = table[table["file"].isin(chunks["file"])].astype({"file": str, "label": str})
    sampled = pd.MultiIndex.from_frame(chunks_of(sounds)).isin(pd.MultiIndex.from_frame(chunks))
    sounds = sounds[sampled & is_target(sounds["label"])].rename(columns={"score": "probability"})
    return sounds[[*EVENT_COLUMNS, "probability"]].reset_index(drop=True), np.zeros((len(sounds), 0))
