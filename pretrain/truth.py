"""The detector's training targets, and its loss."""

import torch
import torch.nn.functional as F
from networks import cell_boxes

MOST_SYLLABLES = 256
RANGE = 0.01  # a box reaches 20 dB below its syllable's peak
AUDIBLE = 15.0, 7.0  # a syllable's power over what masks it must sum to a + b √points


def cell_truth(sources, everything):
    """Return for each cell the box of the syllable that is strongest there, and the cell's share of that syllable.

    `sources` holds each bird's echo-free power and syllable numbers, at half the frame rate, and its received power.
    """
    strongest, boxes, shares = 0, 0, 0
    for dry, numbers, received in sources:
        masking = F.avg_pool2d((everything - received).clamp(min=1e-9)[:, None], (6, 3), (2, 1), (2, 1))[:, 0]
        energy, box, share = _one_bird(dry, numbers, masking)
        wins = energy > strongest
        strongest, shares = torch.where(wins, energy, strongest), torch.where(wins, share, shares)
        boxes = torch.where(wins[:, None], box, boxes)
    return boxes, shares


def _one_bird(dry, numbers, masking):
    count, frames, bands = dry.shape

    def per_syllable(values, how):
        table = torch.zeros(count, MOST_SYLLABLES).scatter_reduce(1, numbers, values, how, include_self=False)
        return table.gather(1, numbers)

    shows = (dry > RANGE * per_syllable(dry.amax(2), "amax")[..., None]) & (dry > masking) & (numbers > 0)[..., None]
    evidence = per_syllable((shows * dry / masking).sum(2), "sum")
    needed = AUDIBLE[0] + AUDIBLE[1] * per_syllable(shows.sum(2).float(), "sum").sqrt()
    shows = shows & (evidence > needed)[..., None]
    sounding, frame, band = shows.any(2), 2.0 * torch.arange(frames), torch.arange(bands).float()
    edges = torch.stack(
        [
            per_syllable(torch.where(sounding, frame - 0.5, 1e4), "amin"),
            per_syllable(torch.where(sounding, frame + 1.5, -1e4), "amax"),
            per_syllable(torch.where(shows, band - 0.5, 1e4).amin(2), "amin"),
            per_syllable(torch.where(shows, band + 0.5, -1e4).amax(2), "amax"),
        ],
        1,
    )
    quarters = (dry * shows).reshape(count, frames, -1, 4).amax(3)
    # Every syllable weighs about alike, whatever its size; within it, the loud cells count most.
    weight = quarters**0.25
    weight = weight / (per_syllable(weight.sum(2), "sum")[..., None] + 1e-9)
    second = quarters[:, 1::2] > quarters[:, ::2]
    box = torch.where(second[:, None], edges[:, :, 1::2, None], edges[:, :, ::2, None])
    return torch.maximum(quarters[:, ::2], quarters[:, 1::2]), box, weight[:, ::2] + weight[:, 1::2]


def detection_loss(cells, boxes, shares):
    present = shares > 0
    found = cell_boxes(cells[:, 2:])
    boxes = torch.where(present[:, None], boxes, found.detach())
    size, found_size = boxes[:, 1::2] - boxes[:, ::2], (found[:, 1::2] - found[:, ::2]).clamp(min=0)
    common = (torch.minimum(boxes[:, 1::2], found[:, 1::2]) - torch.maximum(boxes[:, ::2], found[:, ::2])).clamp(min=0)
    shared = common[:, 0] * common[:, 1]
    overlap = shared / ((size[:, 0] * size[:, 1]).abs() + found_size[:, 0] * found_size[:, 1] - shared + 1e-3)
    miss = torch.log1p((found - boxes).abs() / (size.abs() + 2).repeat_interleave(2, 1)).mean(1)
    quality = F.binary_cross_entropy_with_logits(cells[:, 1], overlap.detach().clamp(0, 1), reduction="none")
    weight = shares**0.7
    presence = F.binary_cross_entropy_with_logits(cells[:, 0], present.float(), 1 + 2 * shares)
    return 8 * presence + (weight * (1 - overlap + 2 * miss + quality / 2)).sum() / (weight.sum() + 1)
