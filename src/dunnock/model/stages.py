"""The stages that a model file may name. Names are stored, so they never change; the classes may move."""

from importlib import import_module
from typing import Any

# Imported on demand: a model pays only for the libraries that its own stages need.
_CLASSES = {
    "energy-detector": "detect.energy.EnergyDetector",
    "fitted-detector": "detect.fitted.detector.FittedDetector",
    "floor-detector": "detect.floor.FloorDetector",
    "tonal-detector": "detect.tonal.TonalDetector",
    "birdnet-features": "describe.backbone.embedding.EmbeddingDescription",
    "backbone-and-encoder": "describe.backbone.description.BackboneDescription",
    "encoder-features": "describe.encoder.EncoderDescription",
    "fagerlund-features": "describe.fagerlund.FagerlundDescription",
    "frame-mfcc-features": "describe.frame_mfcc.FrameMfccDescription",
    "syllable-features": "describe.syllable.SyllableDescription",
    "tonal-features": "describe.tonal.TonalDescription",
    "blend-scorer": "classify.scorers.blend.BlendScorer",
    "near-scorer": "classify.scorers.kernel.NearScorer",
    "dag-scorer": "classify.scorers.dag_svm.DagScorer",
    "gmm-scorer": "classify.scorers.gmm.GmmScorer",
    "integer-kernel-scorer": "classify.scorers.kernel.IntegerKernelScorer",
    "kernel-scorer": "classify.scorers.kernel.KernelScorer",
    "neighbour-scorer": "classify.scorers.neighbour.NeighbourScorer",
    "band-layout": "dsp.bands.BandLayout",
    "calibration": "classify.calibration.Calibration",
    "one-vs-rest-calibration": "classify.one_vs_rest.OneVsRestCalibration",
    "examples": "model.examples.Examples",
    "foreground": "dsp.foreground.Foreground",
    "singer-check": "model.singer.SingerCheck",
    "song-naming": "model.songs.SongNaming",
    "network": "dsp.network.Network",
}
_NAMES = {f"dunnock.{path}": name for name, path in _CLASSES.items()}


def stage_class(name: str) -> Any:
    module, _, class_name = _CLASSES[name].rpartition(".")
    return getattr(import_module(f"dunnock.{module}"), class_name)


def stage_name(stage: object) -> str | None:
    return _NAMES.get(f"{type(stage).__module__}.{type(stage).__name__}")
