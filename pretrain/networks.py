"""The two networks. Each takes raw band power, shape (recordings, frames, bands), with frames a multiple of 16.

Finding the noise floor is part of their graphs, so pre-training and analysis cannot do it differently.
"""

import functools

import torch
import torch.nn.functional as F
from torch import nn

BANDS = 96
BLOCK = 16  # frames, 80 ms
FLOOR_REACH = 25  # blocks, 2 s
STEADY_REACH = 9  # blocks; a stretch of sound shorter than twice this holds no steady noise to speak of
LEVEL_REACH = 7
CONTEXT_REACH = 12
RANGE_DB = 28
ZONES = 6
VALUES = 128


def moving_max(blocks, reach):
    """Take the moving maximum over blocks. A long window takes two passes: over 9, then over every 7th of those."""
    if reach < 11 or (reach - 4) % 7:
        return F.max_pool2d(blocks[:, None], (2 * reach + 1, 1), 1, (reach, 0)).flatten(0, 1)
    near = F.max_pool2d(F.pad(blocks[:, None], (0, 0, reach, reach), value=-3e38), (9, 1), 1)
    parts = [near[:, 0, first : first + blocks.shape[1]] for first in range(0, 2 * reach - 7, 7)]
    return functools.reduce(torch.maximum, parts)


def noise_floor(blocks):
    """Find each band's quietest nearby block, and a typical value across bands, in (n, blocks, BLOCK, bands)."""
    mean = blocks.mean(2)
    # Digital silence, and the blank beyond the ends of a recording, say nothing about the noise.
    sounding = (blocks.sum(3).amin(2, keepdim=True) > 0).float()
    floor = torch.minimum(-moving_max(-mean - (1 - sounding) * 1e30, FLOOR_REACH), moving_max(mean, 2))
    typical = floor.sqrt().sqrt().mean(2, keepdim=True) ** 4
    steady = moving_max(-moving_max(-sounding, STEADY_REACH), STEADY_REACH + 1)
    return torch.minimum(floor, 5 * typical + steady * 1e30), typical


def over_floor(power):
    """Return two images that do not depend on gain (all above the floor, and its top RANGE_DB), and the floor."""
    blocks = power.reshape(power.shape[0], -1, BLOCK, BANDS)
    floor, typical = noise_floor(blocks)
    peak = blocks.amax(2)
    least = 1e-6 * moving_max(peak.amax(2, keepdim=True), LEVEL_REACH) + 1e-30
    above = 1 + blocks * (0.5 / (floor + 0.02 * typical + least))[:, :, None]
    scale = 1 / (floor + typical + least)
    top = moving_max((peak * scale).amax(2, keepdim=True), LEVEL_REACH)
    scale = scale / (top * 10 ** (-RANGE_DB / 10)).clamp(min=1)
    loudest = (blocks * scale[:, :, None] + (1 - 5 * floor * scale)[:, :, None]).clamp(min=1)
    return above, loudest, floor + typical


def foreground(power):
    """Make the networks' input images. The exported graph omits the logarithm, since NumPy's is much faster."""
    return [image.log().reshape(power.shape[0], 1, -1, BANDS) for image in over_floor(power)[:2]]


def layer(inputs, outputs, kernel=3, stride=1, *, padding=None, dilation=1):
    kernel, dilation = ((value, value) if isinstance(value, int) else value for value in (kernel, dilation))
    padding = padding or tuple(size // 2 * step for size, step in zip(kernel, dilation, strict=True))
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def mixed_precision(tensor):
    return torch.autocast("cuda", torch.bfloat16, enabled=tensor.is_cuda, cache_enabled=False)


def patches(image):
    """Turn squares of 4 frames by 4 bands into 16 channels. A convolution of one channel is slow in eight bits.

    They are shifted by half their size, so that four of them lie evenly around each cell.
    """
    count, across = int(image.shape[0]), BANDS // 4 + 1
    squares = F.pad(image, (2, 2, 2, 2)).reshape(-1, 4, across, 4).transpose(1, 2)
    return squares.reshape(count, -1, across, 16).permute(0, 3, 1, 2)


class Detector(nn.Module):
    """A small U-net. Each cell of 4 frames by 4 bands says whether a syllable sounds there, and its whole box."""

    def __init__(self):
        super().__init__()
        self.stem = layer(16, 32, 2, padding=(0, 0))
        self.down = layer(32, 32, 3, 2)
        self.deep = layer(32, 48, 3, 2)
        self.height = nn.Parameter(torch.zeros(48, 1, 6))
        self.context = nn.ModuleList(
            [layer(48, 48), layer(48, 48, dilation=(2, 1)), layer(48, 48, (3, 1), dilation=(5, 1))]
        )
        self.from_deep = layer(48, 32, 1)
        self.middle = layer(32, 32)
        self.head = nn.Sequential(layer(32, 16, (3, 1)), nn.Conv2d(16, 6, 1))

    def forward(self, above):
        """Return logits of presence and of the box's quality, then its four edges as `cell_boxes` reads them."""
        with mixed_precision(above):
            fine = self.stem(patches(above))
            middle = self.down(fine)
            deep = self.deep(middle) + self.height.to(fine.dtype)
            for context in self.context:
                deep = deep + context(deep)
            middle = self.middle(plus_doubled(middle, self.from_deep(deep)))
            return self.head(plus_doubled(fine, middle)).float()


def plus_doubled(fine, coarse):
    """Add cells of twice the size. With channels last, it needs no Resize, which is slow in eight bits."""
    count, channels, _, heights = fine.shape
    rows = torch.cat([coarse.permute(0, 2, 3, 1)] * 2, 3).reshape(int(count), -1, 1, int(heights * channels))
    sums = fine.permute(0, 2, 3, 1).reshape(int(count), -1, 2, int(heights * channels)) + rows
    return sums.reshape(int(count), -1, int(heights), int(channels)).permute(0, 3, 1, 2)


def cell_boxes(edges):
    """Decode edges of shape (n, 4, steps, heights) into frames and bands. Near edges are finer than far ones."""
    frame = torch.arange(edges.shape[2])[:, None] * 4 + 1.5
    band = torch.arange(BANDS // 4) * 4 + 1.5
    reach = 2 * (edges.clamp(-3, 6).exp() - (-edges.clamp(-3, 6)).exp())
    return torch.stack([frame - reach[:, 0], frame + reach[:, 1], band - reach[:, 2], band + reach[:, 3]], 1)


class Encoder(nn.Module):
    """Describes the bird in a box, from the parts of the second on either side that sound like the same bird.

    The image becomes cells of one block by one zone of bands. Each box gives each nearby cell a weight, its gate.
    """

    def __init__(self):
        super().__init__()
        self.trunk = nn.ModuleList([layer(16, 32, 2, padding=(0, 0)), layer(16, 48, 3, 2), layer(48, 96, 3, 2)])
        self.height = nn.Parameter(torch.randn(96, 1, 2 * ZONES) * 0.1)
        self.merge = layer(96, 128, (1, 4), (1, 2), padding=(0, 1))
        self.context = nn.ModuleList([layer(128, 128, (3, 1), dilation=(step, 1)) for step in (1, 2)])
        self.values = layer(128, VALUES, 1)
        self.keys = nn.Conv2d(128, 32, 1)
        self.ask = nn.Linear(32, 32)
        self.nearness = nn.Parameter(torch.zeros(2 * CONTEXT_REACH + 1, ZONES))
        self.between = nn.Parameter(torch.eye(ZONES))

    def forward(self, loudest, boxes, recording):
        """Return the cells' values (cells, zones, VALUES), and each box's cell indices and gates (boxes, steps, zones).

        `boxes` holds first and last frame, then lowest and highest band; `recording` says which image each lies in.
        """
        with mixed_precision(loudest):
            stem, down, deep = self.trunk
            # The stem's 32 channels are 16 for the lower half of its cell's bands, and 16 for the upper.
            halves = stem(patches(loudest)).permute(0, 2, 3, 1).reshape(int(loudest.shape[0]), -1, BANDS // 2, 16)
            trunk = deep(down(halves.permute(0, 3, 1, 2)))
            cells = self.merge(trunk + self.height.to(trunk.dtype))
            for context in self.context:
                cells = cells + context(cells)
            values, keys = self.values(cells), self.keys(cells)
        values, keys = (part.permute(0, 2, 3, 1).flatten(0, 1).float() for part in (values, keys))
        blocks = loudest.reshape(-1, BLOCK, BANDS)
        energy = (blocks * blocks).mean(1).reshape(-1, ZONES, BANDS // ZONES).mean(2)

        steps = cells.shape[2]
        centre = (boxes[:, :2].mean(1, keepdim=True) / BLOCK).floor().long()
        step = centre + torch.arange(-CONTEXT_REACH, CONTEXT_REACH + 1)
        inside = ((step >= 0) & (step < steps)).float()[:, :, None]
        place = recording[:, None] * steps + step * inside[:, :, 0].long()

        when = _overlap(step * BLOCK, BLOCK, boxes[:, :1], boxes[:, 1:2])
        where = _overlap(torch.arange(ZONES) * (BANDS // ZONES) - 0.5, BANDS // ZONES, boxes[:, 2:3], boxes[:, 3:])
        own = when[:, :, None] * where[:, None] * (energy[place] + 1e-3) * inside
        own = own / (own.sum((1, 2), keepdim=True) + 1e-9)
        keys = keys[place].flatten(1, 2)
        # The first key also acts as a bias: how useful the cell is, whatever the box.
        query = self.ask(own.flatten(1)[:, None] @ keys) / 4 + (torch.arange(32) == 0)
        likeness = (query @ keys.transpose(1, 2)).reshape(-1, 2 * CONTEXT_REACH + 1, ZONES)
        logits = likeness + self.nearness + (own.sum(1) @ self.between)[:, None] + 4 * own
        return values, place, torch.sigmoid(logits) * inside


def gated_maxima(values, place, gate):
    """Pool the gated cells into a description of each box, not yet scaled to unit length."""
    return (values[place] * gate[..., None]).max(1).values.flatten(1)


def _overlap(first, size, low, high):
    return (torch.minimum(first + size, high + 0.5) - torch.maximum(first, low - 0.5)).clamp(min=0)
