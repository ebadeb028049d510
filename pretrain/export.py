"""Turn trained networks into the ONNX graphs that ship."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from networks import BANDS, cell_boxes, foreground, over_floor
from onnxruntime import quantization
from recordings import FRAMES, record_species, record_weather
from scenes import ASKED, Stage
from torch import nn

from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.dsp.foreground import Foreground
from dunnock.dsp.network import Network
from dunnock.training.extraction.invented import SHIPPED_SCENES, describe_invented

EIGHT_BIT = ("Conv", "Relu", "Add", "Concat", "Reshape", "Transpose")
WEIGHTS = Path(__file__).resolve().parents[1] / "src" / "dunnock" / "weights"


class OverFloor(nn.Module):
    def forward(self, power):
        # The images stay in blocks, since ONNX Runtime would copy an output to reshape it.
        above, loudest, floor = over_floor(power[None])
        return above, loudest, floor[0]


class Cells(nn.Module):
    def __init__(self, detector):
        super().__init__()
        self.detector = detector

    def forward(self, above):
        cells = self.detector(above[None, None])
        return torch.cat([cells[:, :2].sigmoid(), cell_boxes(cells[:, 2:])], 1)[0].permute(1, 2, 0)


class Gates(nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, loudest, boxes):
        return self.encoder(loudest[None, None], boxes, torch.zeros_like(boxes[:, 0]).long())


class Examples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def write(module, inputs, outputs, path):
    """Export a module to ONNX. The first axis of every input and output may have any length."""
    axes = {name: {0: f"{name}_length"} for name in (*inputs, *outputs)}
    names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module.eval(), tuple(inputs.values()), path, opset_version=18, dynamo=False, **names)


def write_quantised(module, feeds, outputs, path, *, exact=()):
    """Export with 8-bit convolutions, except at the `exact` positions. Weights use 7 bits, or AVX2 overflows."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / path.name
        write(module, feeds[0], outputs, source)
        nodes = onnx.load(source).graph.node
        convolutions = [node.name for node in nodes if node.op_type == "Conv"]
        kept = [convolutions[place] for place in exact]
        # The sums between convolutions are quantised too, or each would cost a conversion to float and back.
        last = max(place for place, node in enumerate(nodes) if node.op_type == "Conv")
        chosen = [node.name for node in nodes[: last + 1] if node.op_type in EIGHT_BIT and node.name not in kept]
        quantization.quantize_static(
            source,
            path,
            Examples([{name: value.numpy() for name, value in feed.items()} for feed in feeds]),
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )


def sample_scenes():
    """Make the images and boxes that calibrate the range of the eight-bit values."""
    torch.manual_seed(0)
    stage = Stage(*map(torch.from_numpy, record_weather(0, 0, 32)), 64)
    stage.add([torch.from_numpy(part) for part in record_species(0, 0, 64)])
    pairs = stage.pairs(32)
    above, loudest = (image[:, 0] for image in foreground(pairs.power))
    return above, loudest, pairs.boxes[::ASKED]


@torch.no_grad()
def export_detector(detector, folder):
    above, _, _ = sample_scenes()
    # The last convolution gives the boxes' edges, which eight bits would make coarse.
    feeds = [{"above": image} for image in above]
    write_quantised(Cells(detector), feeds, ["cells"], folder / "detector.onnx", exact=[-1])


@torch.no_grad()
def export_encoder(encoder, folder):
    _, loudest, boxes = sample_scenes()
    feeds = [{"loudest": image, "boxes": boxes[place : place + 2]} for place, image in enumerate(loudest)]
    write_quantised(Gates(encoder), feeds, ["values", "place", "gate"], folder / "encoder.onnx")


def export_foreground(folder):
    power = torch.rand(FRAMES, BANDS)
    write(OverFloor(), {"power": power}, ["above", "loudest", "floor"], folder / "foreground.onnx")


def read_networks(folder, *names):
    return [Network(np.fromfile(folder / f"{name}.onnx", np.uint8)) for name in names]


def export_negatives(folder):
    images, detector, encoder = read_networks(folder, "foreground", "detector", "encoder")
    shared = Foreground(network=images)
    stages = FloorDetector(foreground=shared, network=detector), EncoderDescription(shared, encoder, with_outline=True)
    described = describe_invented(*stages, SHIPPED_SCENES)
    np.save(folder / "negatives.npy", np.rint(255 * np.sqrt(described.values)).astype(np.uint8))
