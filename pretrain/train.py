"""Train the detector and the encoder on invented sound, and write them into the package.

python pretrain/train.py
"""

import argparse
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from export import WEIGHTS, export_detector, export_encoder, export_foreground, export_negatives
from objectives import FindSyllables, TellSpeciesApart
from recordings import record_species, record_weather
from resume import resume
from scenes import Stage
from torch.utils.data import DataLoader

from dunnock.parallel import core_count

WARM_UP_STEPS = 60
FROM_SCRATCH_RATE = 4e-3
REUSE = 16  # times that each species leads a pair of scenes, on average
HEAD_START = 512  # steps' worth of species, invented before the first step
STEPS_KEPT = 4096  # steps for which a species stays in use
MOST_KEPT = 32768  # species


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
        self.make(self.seed, 0, 4)  # Compile once, not in every worker.
        return iter(DataLoader(self, batch_size=None, num_workers=max(0, core_count() - 2)))


def train(objective, *, steps, batch, learning_rate, seed, checkpoint):
    """Train the objective's network, and return it on the CPU."""
    weather, white = (torch.cat(part) for part in zip(*Numbered(record_weather, seed, batch, 32).stream(), strict=True))
    fresh = max(2, batch // REUSE)
    invent = partial(record_species, plain=objective.plain_share)
    head_start = min(HEAD_START, steps)
    songs = Numbered(invent, seed, head_start + steps, fresh).stream()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    objective.to(device, memory_format=torch.channels_last)
    torch.manual_seed(seed)
    with torch.device(device):
        stage = Stage(weather.to(device), white.to(device), fresh * min(STEPS_KEPT, MOST_KEPT // fresh))
        rate, recent_loss = torch.tensor(0.0), torch.tensor(0.0)
    for _ in range(head_start):
        stage.add(next(songs))
    optimiser = torch.optim.AdamW(
        objective.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.02, fused=True, capturable=device == "cuda"
    )

    def learn():
        loss = objective(stage, batch)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        recent_loss.lerp_(loss.detach(), 0.02)

    if device == "cuda":
        learn = recorded(learn)
    started = time.monotonic()
    for step, song in enumerate(songs, 1):
        rate.fill_(learning_rate * min(1, step / WARM_UP_STEPS) * (1 - step / steps))
        stage.add(song)
        learn()
        if step % 200 == 0 or step == steps:
            print(f"{step}/{steps}  {time.monotonic() - started:.0f} s  loss {recent_loss:.3f}", flush=True)
            torch.save(objective.network.state_dict(), checkpoint)
    return objective.network.cpu()


def recorded(work):
    """Replay the work as one CUDA graph; launching its many small kernels would take longer than running them."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.device("cuda"), torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.device("cuda"), torch.cuda.graph(graph):
        work()
    return graph.replay


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", default=WEIGHTS, help="a folder of weights to go on from, or `scratch`")
    parser.add_argument("--detector-steps", type=int, default=1600, help="0 only exports it anew")
    parser.add_argument("--encoder-steps", type=int, default=3000)
    parser.add_argument("--keep", choices=["detector", "encoder"], help="leave this network's graph as it is")
    parser.add_argument("--batch", type=int, default=32, help="species in each step; a multiple of 32")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # The tails of echoes would slow a processor several times over.
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    options.output.mkdir(parents=True, exist_ok=True)

    for name, make_objective, steps, export in (
        ("detector", FindSyllables, options.detector_steps, export_detector),
        ("encoder", TellSpeciesApart, options.encoder_steps, export_encoder),
    ):
        if name == options.keep:
            kept = WEIGHTS if options.start == "scratch" else Path(options.start)
            (options.output / f"{name}.onnx").write_bytes((kept / f"{name}.onnx").read_bytes())
            continue
        torch.manual_seed(options.seed)
        objective = make_objective()
        learning_rate = FROM_SCRATCH_RATE
        if options.start != "scratch":
            resume(objective.network, Path(options.start) / f"{name}.onnx")
            learning_rate = objective.learning_rate
        settings = {"batch": options.batch, "seed": options.seed, "checkpoint": Path(f"{name}.pt")}
        network = train(objective, steps=steps, learning_rate=learning_rate, **settings) if steps else objective.network
        export(network, options.output)
    export_foreground(options.output)
    export_negatives(options.output)


if __name__ == "__main__":
    main()
