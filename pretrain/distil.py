"""Train the encoder to imitate a larger one, and write the networks into the package.

python pretrain/distil.py TEACHER
"""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from export import WEIGHTS, export_detector, export_encoder, export_foreground, export_negatives
from networks import Detector, Encoder, gated_maxima
from resume import resume
from teacher_targets import BOXES, prepare_targets

BATCH = 24
LEARNING_RATE = 0.04
WARM_UP_STEPS = 20
SMALLER_LAYERS = ("merge", "context", "values", "keys.weight")


def imitation_loss(encoder, targets):
    """Compare the encoder with its teacher on every cell's values, on the gates, and on the final descriptions."""
    scenes = torch.arange(len(targets.loudest)).repeat_interleave(BOXES)
    values, place, gate = encoder(targets.loudest[:, None], targets.boxes.flatten(0, 1), scenes)
    true_values, true_gate = targets.values.flatten(0, 1), targets.gate.flatten(0, 1)
    likeness = F.cosine_similarity(gated_maxima(values, place, gate), gated_maxima(true_values, place, true_gate))
    on_values = F.mse_loss(values, true_values) / true_values.square().mean()
    return on_values + 2 * F.mse_loss(gate, true_gate) + 2 * (1 - likeness.mean())


def orthogonalised(matrix):
    """Bring all singular values near 1 by Muon's Newton-Schulz steps. Torch's own Muon takes no convolutions."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def distil(encoder, targets, steps):
    """Train the convolutions by Muon and the rest by Adam. The trunk is the teacher's own, and stays frozen."""
    encoder.to(memory_format=torch.channels_last).trunk.requires_grad_(False)
    learning = [weights for weights in encoder.parameters() if weights.requires_grad]
    momenta = {weights: torch.zeros_like(weights) for weights in learning if weights.ndim == 4}
    adam = torch.optim.Adam([weights for weights in learning if weights.ndim != 4], betas=(0.9, 0.98))
    recent_loss = torch.tensor(0.0)
    for step in range(1, steps + 1):
        rate = LEARNING_RATE * min(1, step / WARM_UP_STEPS) * (1 - step / steps)
        loss = imitation_loss(encoder, targets.take(torch.randint(len(targets.boxes), (BATCH,))))
        loss.backward()
        adam.param_groups[0]["lr"] = rate / 5
        adam.step()
        with torch.no_grad():
            for weights, momentum in momenta.items():
                direction = weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9)
                weights -= rate * (orthogonalised(direction.flatten(1)).reshape(weights.shape) + 0.02 * weights)
        encoder.zero_grad()
        recent_loss.lerp_(loss.detach(), 0.02)
        if step % 200 == 0:
            print(f"{step}/{steps}  loss {recent_loss:.4f}", flush=True)
    return encoder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher", type=Path, help="a folder with the larger encoder, and the detector")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--batches", type=int, default=1000, help="batches of 32 scenes, each of 5 MB")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # The tails of echoes would slow a processor several times over.
    options.output.mkdir(parents=True, exist_ok=True)

    targets = prepare_targets(options.teacher, options.batches, options.seed)
    encoder = resume(Encoder(), options.teacher / "encoder.onnx", fresh=SMALLER_LAYERS)
    export_encoder(distil(encoder, targets, options.steps), options.output)
    export_detector(resume(Detector(), options.teacher / "detector.onnx"), options.output)
    export_foreground(options.output)
    export_negatives(options.output)


if __name__ == "__main__":
    main()
