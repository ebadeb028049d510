"""The models that need no training."""

import numpy as np

from dunnock.classify.calibration import Calibration
from dunnock.classify.scorers.blend import BlendScorer
from dunnock.describe.birdnet import files
from dunnock.describe.birdnet.description import BirdnetDescription
from dunnock.detect.floor import FloorDetector
from dunnock.model.birdnet.model import BIRDNET_THRESHOLD, BirdnetModel
from dunnock.model.file import stages_digest
from dunnock.model.stages import READY_MADE


def ready_made(name: str) -> BirdnetModel:
    """What the recipe of this name would make of no examples."""
    description = BirdnetDescription(READY_MADE[name])
    classes = files.labels(description.version)
    unused = Calibration(1.0, 0.0, 0.0, 0.0, 0.0)
    model = BirdnetModel(
        recipe=name,
        classes=classes,
        class_bands_hz=np.zeros((len(classes), 2)),
        detector=FloorDetector(),
        description=description,
        scorer=BlendScorer(),
        songs=None,
        pooling="mean",
        calibration=unused,
        threshold=BIRDNET_THRESHOLD,
        recording_calibration=unused,
        recording_threshold=BIRDNET_THRESHOLD,
        training={"notice": files.LICENCES[description.version], "counts": {}},
        outputs=np.arange(len(classes)),
    )
    # It has no file, and a survey must know it again under a later Dunnock that hears alike.
    object.__setattr__(model, "file_sha256", stages_digest([model.hearing, classes]))
    return model
