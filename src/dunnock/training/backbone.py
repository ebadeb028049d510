"""Joining what was learned from the examples to what the backbone knows."""

from dataclasses import fields

import numpy as np
import scipy.linalg
from scipy.special import expit

from dunnock.arrays import Floats, Ints
from dunnock.backbones.languages import translations
from dunnock.classify.scorers.kernel import NearScorer, gaussian_kernel
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.labels.events import is_negative
from dunnock.model.backbone import BackboneModel, labels_digest
from dunnock.model.model import Model
from dunnock.taxa.index import NameIndex
from dunnock.training.syllables import LABELLED, Syllables

_LEAST_FALSE_ALARM = 0.1  # the probability from which the backbone was wrong about a rejected sound
_MOST_REJECTIONS = 1000
_GAMMA, _RIDGE = 4.0, 0.3  # A rejection counts in full on itself, and by a third at a cosine of 0.86.


def with_backbone(
    model: Model, description: BackboneDescription, chosen: Syllables, keeps_species: bool
) -> BackboneModel:
    labels, trained = description.network.labels, model.listed_classes
    outputs = matching_outputs(trained, labels)
    kept = np.setdiff1d(np.arange(len(labels)), outputs) if keeps_species else outputs[:0]
    kept = np.array([output for output in kept if labels[output] not in trained], int)
    outputs = np.r_[outputs, kept]
    classes = (*trained, *(labels[output] for output in kept))
    rejections, rejected_classes = _rejections(description, chosen, classes, outputs)
    learned = {stored.name: getattr(model, stored.name) for stored in fields(Model) if stored.init}
    learned["classes"] = classes
    learned["class_bands_hz"] = np.pad(model.class_bands_hz[: len(trained)], ((0, len(kept)), (0, 0)))
    return BackboneModel(
        **learned,
        trained=len(trained),
        outputs=outputs,
        rejections=rejections,
        rejected_classes=rejected_classes,
        labels_sha256=labels_digest(labels),
    )


def matching_outputs(classes: tuple[str, ...], labels: tuple[str, ...]) -> Ints:
    """Return the backbone's output for each class, or −1. It cannot tell apart classes of one species: they get −1."""
    index = NameIndex(labels, translations)
    outputs = np.array([found[0] if len(found := index.find(name)) == 1 else -1 for name in classes], int)
    is_shared = (outputs[:, None] == outputs).sum(axis=1) > 1
    return np.where(is_shared, -1, outputs)


def _rejections(
    description: BackboneDescription, chosen: Syllables, names: tuple[str, ...], outputs: Ints
) -> tuple[NearScorer | None, Ints]:
    """Fit a score of 1 on each sound that the user said is not a class, if the backbone found that class in it."""
    table, known = chosen.table, np.flatnonzero(outputs >= 0)
    # A reviewer speaks only of the name shown: another species of the same window may well be there.
    corrected = table["proposed"].mask(table["proposed"] == table["label"], "")
    wrong = table["not_label"].where(table["not_label"] != "", corrected)
    is_rejected = (wrong != "") | ((table["source"] == LABELLED) & is_negative(table["label"]))
    rejected, denied = chosen.subset(is_rejected), wrong[is_rejected].to_numpy(object)[:, None]
    assert rejected.windows
    is_false = expit(description.logits(rejected.windows, outputs[known])[0]) > _LEAST_FALSE_ALARM
    is_false &= (denied == "") | (denied == np.array(names, object)[known])
    rows = np.flatnonzero(is_false.any(axis=1))
    if not len(rows):
        return None, known[:0]
    rows = rows[:: 1 + len(rows) // _MOST_REJECTIONS]
    classes = is_false[rows].any(axis=0)
    centres = rejected.values[rows]
    kernel: Floats = gaussian_kernel(centres, centres, _GAMMA) + _RIDGE * np.eye(len(rows))
    weights = (1 + _RIDGE) * scipy.linalg.solve(kernel, is_false[rows][:, classes].astype(float), assume_a="pos")
    return NearScorer(centres, _GAMMA, weights.astype(np.float32)), known[classes]
