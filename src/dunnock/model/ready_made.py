"""The models that need no training."""

import numpy as np

from dunnock.backbones import get_backbone
from dunnock.classify.calibration import Calibration
from dunnock.classify.scorers.blend import BlendScorer
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.detect.floor import FloorDetector
from dunnock.model.backbone import BackboneModel, labels_digest
from dunnock.model.file import stages_digest


def ready_made(name: str, description: BackboneDescription | None = None) -> BackboneModel:
    """Build the backbone's model with no trained classes. `description` replaces its usual one."""
    description = description or BackboneDescription(name, second_look=get_backbone(name).takes_second_look)
    classes = description.network.labels
    unused = Calibration(1.0, 0.0, 0.0, 0.0, 0.0)
    model = BackboneModel(
        recipe=name,
        classes=classes,
        class_bands_hz=np.zeros((len(classes), 2)),
        detector=FloorDetector(),
        description=description,
        scorer=BlendScorer(),
        songs=None,
        pooling="mean",
        calibration=unused,
        threshold=description.threshold,
        recording_calibration=unused,
        recording_threshold=description.threshold,
        training={"notice": description.network.licence, "counts": {}},
        outputs=np.arange(len(classes)),
        labels_sha256=labels_digest(classes),
    )
    # It has no file, and a survey must know it again under a later Dunnock that describes sound alike.
    object.__setattr__(model, "file_sha256", stages_digest([model.hearing, classes]))
    return model
