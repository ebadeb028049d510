"""The training objectives. Each mixes a batch of scenes, and returns its network's loss on them."""

import torch.nn.functional as F
from networks import VALUES, ZONES, Detector, Encoder, foreground, gated_maxima
from torch import nn
from truth import detection_loss

TEMPERATURE = 0.07


class FindSyllables(nn.Module):
    plain_share = 0.15
    learning_rate = 6e-4

    def __init__(self):
        super().__init__()
        self.network = Detector()

    def forward(self, stage, batch):
        power, truth = stage.at_all_distances(batch)
        return detection_loss(self.network(foreground(power)[0]), *truth)


class TellSpeciesApart(nn.Module):
    """A contrastive loss: a distant bird should be near another of its species, and far from all other birds."""

    plain_share = 0.0
    learning_rate = 1e-4

    def __init__(self):
        super().__init__()
        self.network = Encoder()
        # The loss is taken above these layers, which are thrown away: the gated maxima carry over better to real birds.
        self.projection = nn.Sequential(
            nn.Linear(ZONES * VALUES, 1024), nn.BatchNorm1d(1024), nn.ReLU(), nn.Linear(1024, 128)
        )

    def forward(self, stage, batch):
        pairs = stage.pairs(batch)
        described = F.normalize(gated_maxima(*self.network(foreground(pairs.power)[1], pairs.boxes, pairs.scene)))
        points = F.normalize(self.projection(described))
        others = (pairs.take[:, None] != pairs.take) & pairs.audible & pairs.audible[:, None]
        same = (pairs.take[:, None] // 2 == pairs.take // 2) & others
        logits = points @ points.T / TEMPERATURE
        losses = logits.masked_fill(~others, -1e4).logsumexp(1) - logits.masked_fill(~same, -1e4).logsumexp(1)
        asked = same.any(1)
        return (losses * asked).sum() / asked.sum().clamp(min=1)
