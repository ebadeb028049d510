"""Invented scenes, with the outputs of a larger encoder as targets for distillation."""

from typing import NamedTuple

import numpy as np
import torch
from export import read_networks
from networks import foreground
from recordings import record_species, record_weather
from scenes import Stage

from dunnock.detect.voting import elect_boxes

BATCH = 32
BOXES = 6  # in each scene
FRESH_SPECIES = 4  # for each batch
PLAIN_SHARE = 0.1
ANY_BOX = [240, 272, 40, 56]  # for a scene in which nothing is found


class TeacherTargets(NamedTuple):
    """One row for each scene, in half precision so that tens of thousands fit in memory."""

    loudest: torch.Tensor
    boxes: torch.Tensor
    values: torch.Tensor
    gate: torch.Tensor

    def take(self, scenes):
        return TeacherTargets._make(part[scenes].float() for part in self)


@torch.no_grad()
def prepare_targets(teacher_folder, batches, seed):
    detector, encoder = read_networks(teacher_folder, "detector", "encoder")
    torch.manual_seed(seed)
    stage = Stage(*map(torch.from_numpy, record_weather(seed, 0, 1024)), FRESH_SPECIES * batches)
    for number in range(batches):
        stage.add([torch.from_numpy(part) for part in record_species(seed, number, FRESH_SPECIES, PLAIN_SHARE)])

    targets = None
    for number in range(batches):
        power = torch.cat([stage.pairs(BATCH // 4).power, stage.at_all_distances(BATCH // 2)[0]])
        for place, images in enumerate(zip(*foreground(power), strict=True)):
            parts = _scene_targets(detector, encoder, *(image[0].half().float().numpy() for image in images))
            targets = targets or TeacherTargets(*(torch.empty(batches * BATCH, *part.shape).half() for part in parts))
            for store, part in zip(targets, parts, strict=True):
                store[number * BATCH + place] = torch.from_numpy(part)
    return targets


def _scene_targets(detector, encoder, above, loudest):
    (cells,) = detector.run(above=above)
    # The threshold is low, so that nearly every scene has boxes. If there are too few, they are repeated.
    found = elect_boxes(cells, 0.2)[:BOXES]
    boxes = np.resize(found if len(found) else ANY_BOX, (BOXES, 4)).round().astype(np.float32)
    values, _, gate = encoder.run(loudest=loudest, boxes=boxes)
    return loudest, boxes, values, gate
