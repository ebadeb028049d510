"""Train the detector and the encoder on invented sound, and write them into the package.

python pretrain/train.py
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from export import WEIGHTS, export
from networks import Detector, Encoder, Projection, foreground
from polish import polish
from recordings import record_species, record_weather
from scenes import Stage
from torch import nn
from torch.utils.data import DataLoader
from truth import detection_loss

from dunnock.parallel import core_count

LEARNING_RATE = 4e-3
WARM_UP_STEPS = 60
TEMPERATURE = 0.07
REUSE = 16  # times that each species is staged, on average, in different scenes
SPECIES_KEPT = 64  # batches


@dataclass
class Numbered:
    """Item n depends on the seed and n alone, so the number of workers changes nothing."""

    make: object
    seed: int
    length: int
    count: int

    def __len__(self):
        return self.length

    def __getitem__(self, number):
        return [torch.from_numpy(part) for part in self.make(self.seed, number, self.count)]

    def stream(self):
        self.make(self.seed, 0, 16)  # Compile once, not in every worker.
        workers = max(1, core_count() - 2)
        return iter(DataLoader(self, batch_size=None, num_workers=workers, prefetch_factor=4))


def train(seed, steps, batch, checkpoint):
    fresh, head_start = batch // REUSE, 4 * REUSE
    weather, white = (
        torch.cat(part) for part in zip(*Numbered(record_weather, seed, batch // 4, 96).stream(), strict=True)
    )
    songs = Numbered(record_species, seed, head_start + steps, fresh).stream()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_default_device(device)
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(seed)
    stage = Stage(weather.to(device), white.to(device), SPECIES_KEPT * batch)
    for _ in range(head_start):
        stage.add(next(songs))

    nets = nn.ModuleDict({"detector": Detector(), "encoder": Encoder(), "projection": Projection()})
    nets.to(memory_format=torch.channels_last)
    rate, losses = torch.tensor(1e-5), torch.zeros(2)
    optimiser = torch.optim.AdamW(nets.parameters(), rate, weight_decay=0.05, fused=True, capturable=device == "cuda")

    def learn():
        # Two individuals of one species belong together, and apart from every other in the batch.
        power, boxes = stage.pairs(batch)
        points = nets.projection(*nets.encoder(foreground(power)[1], boxes, torch.arange(len(boxes))))
        logits = points @ points.T / TEMPERATURE - 1e4 * torch.eye(len(points))
        contrast = F.cross_entropy(logits, torch.arange(len(points)).roll(batch))
        contrast.backward()
        power, truth = stage.detections(batch // 2)
        detection = detection_loss(nets.detector(foreground(power)[0]), *truth)
        detection.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.lerp_(torch.stack([contrast, detection]).detach(), 0.02)

    step_once, started = recorded(learn) if device == "cuda" else learn, time.monotonic()
    for step, song in enumerate(songs, 1):
        rate.fill_(LEARNING_RATE * min(1, step / WARM_UP_STEPS) * (1 - step / steps))
        stage.add(song)
        step_once()
        if step % 200 == 0 or step == steps:
            contrast, detection = losses.tolist()
            print(f"{step}/{steps}  {time.monotonic() - started:.0f} s  {contrast=:.3f}  {detection=:.3f}", flush=True)
            torch.save(nets.state_dict(), checkpoint)
    torch.set_default_device("cpu")


def recorded(work):
    """Replay the work as one CUDA graph; launching its many small kernels would take longer than running them."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--batch", type=int, default=512, help="species in each step; a multiple of 32")
    parser.add_argument("--checkpoint", type=Path, default=Path("pretrained.pt"))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    train(options.seed, options.steps, options.batch, options.checkpoint)
    polish(options.seed, options.steps // 4, options.checkpoint)
    export(options.checkpoint, options.output)
