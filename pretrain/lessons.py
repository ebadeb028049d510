"""Invented scenes, with what a larger encoder says of them."""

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


class Lessons(NamedTuple):
    """One row for each scene, in half precision so that tens of thousands fit in memory."""

    loudest: torch.Tensor
    boxes: torch.Tensor
    values: torch.Tensor
    gate: torch.Tensor

    def take(self, scenes):
        return Lessons._make(part[scenes].float() for part in self)


@torch.no_grad()
def prepare_lessons(teacher_folder, batches, seed):
    detector, encoder = read_networks(teacher_folder, "detector", "encoder")
    torch.manual_seed(seed)
    stage = Stage(*map(torch.from_numpy, record_weather(seed, 0, 1024)), FRESH_SPECIES * batches)
    for number in range(batches):
        stage.add([torch.from_numpy(part) for part in record_species(seed, number, FRESH_SPECIES, PLAIN_SHARE)])

    lessons = None
    for number in range(batches):
        power = torch.cat([stage.pairs(BATCH // 4).power, stage.at_all_distances(BATCH // 2)[0]])
        for place, images in enumerate(zip(*foreground(power), strict=True)):
            parts = _lesson(detector, encoder, *(image[0].half().float().numpy() for image in images))
            lessons = lessons or Lessons._make(torch.empty(batches * BATCH, *part.shape).half() for part in parts)
            for store, part in zip(lessons, parts, strict=True):
                store[number * BATCH + place] = torch.from_numpy(part)
    return lessons


def _lesson(detector, encoder, above, loudest):
    (cells,) = detector.run(above=above)
    # The best boxes, however poor, so that nearly every scene has some. Too few are repeated.
    found = elect_boxes(cells, 0.2)[:BOXES]
    boxes = np.resize(found if len(found) else ANY_BOX, (BOXES, 4)).round().astype(np.float32)
    values, _, gate = encoder.run(loudest=loudest, boxes=boxes)
    return loudest, boxes, values, gate
