"""Turn a checkpoint into the ONNX graphs that ship.

python pretrain/export.py pretrained.pt
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from networks import BANDS, Detector, Encoder, Projection, cell_boxes, foreground, over_floor
from onnxruntime import quantization
from recordings import record_species, record_weather
from scenes import Stage
from torch import nn

from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.dsp.foreground import Foreground as Images
from dunnock.dsp.network import Network
from dunnock.training.invented import describe_invented

NEGATIVE_SCENES = 2400
WEIGHTS = Path(__file__).resolve().parents[1] / "src" / "dunnock" / "weights"


class Foreground(nn.Module):
    def forward(self, power):
        return tuple(image.reshape(-1, BANDS) for image in over_floor(power[None]))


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
    """The first axis of every input and output may have any length."""
    axes = {name: {0: f"{name}_length"} for name in (*inputs, *outputs)}
    names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module.eval(), tuple(inputs.values()), path, opset_version=18, dynamo=False, **names)


def quantise(source, target, feeds, kinds):
    """Eight-bit convolutions, but for the first, which would be slower. Seven-bit weights cannot overflow on AVX2."""
    convolutions = [node.name for node in onnx.load(source).graph.node if node.op_type == "Conv"]
    quantization.quantize_static(
        source,
        target,
        Examples(feeds),
        op_types_to_quantize=kinds,
        nodes_to_exclude=convolutions[:1],
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


@torch.no_grad()
def export(checkpoint, folder):
    nets = nn.ModuleDict({"detector": Detector(), "encoder": Encoder(), "projection": Projection()})
    nets.load_state_dict(torch.load(checkpoint, map_location="cpu"))
    torch.manual_seed(0)
    stage = Stage(*map(torch.from_numpy, record_weather(0, 0, 32)), 64)
    stage.add([torch.from_numpy(part) for part in record_species(0, 0, 64)])
    power, boxes = stage.pairs(32)
    above, loudest = (image[:, 0] for image in foreground(power))

    folder.mkdir(parents=True, exist_ok=True)
    write(Foreground(), {"power": power[0]}, ["above", "loudest", "floor"], folder / "foreground.onnx")
    write(Cells(nets.detector), {"above": above[0]}, ["cells"], folder / "detector.onnx")
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / "encoder.onnx"
        write(Gates(nets.encoder), {"loudest": loudest[0], "boxes": boxes[:2]}, ["values", "place", "gate"], exact)
        feeds = [
            {"loudest": image.numpy(), "boxes": box[None].numpy()} for image, box in zip(loudest, boxes, strict=True)
        ]
        quantise(exact, folder / "encoder.onnx", feeds, ["Conv", "Relu"])
    write_negatives(folder)


def write_negatives(folder):
    images, detector, encoder = (
        Network(np.fromfile(folder / f"{name}.onnx", np.uint8)) for name in ("foreground", "detector", "encoder")
    )
    shared = Images(network=images)
    stages = FloorDetector(foreground=shared, network=detector), EncoderDescription(shared, encoder)
    described = describe_invented(*stages, NEGATIVE_SCENES)
    np.save(folder / "negatives.npy", np.rint(255 * np.sqrt(described)).astype(np.uint8))


if __name__ == "__main__":
    export(Path(sys.argv[1]), WEIGHTS)
