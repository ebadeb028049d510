"""The stages that a model file may name. Names are stored, so they never change; the classes may move."""

from importlib import import_module
from typing import Any

# Imported on demand: a model pays only for the libraries that its own stages need.
_CLASSES = {
    "energy-detector": "detect.energy.EnergyDetector",
    "fitted-detector": "detect.fitted.FittedSegmenter",
    "floor-detector": "detect.floor.FloorDetector",
    "tonal-detector": "detect.tonal.TonalDetector",
    "birdnet-features": "describe.birdnet.BirdnetFeatures",
    "encoder-features": "describe.encoder.EncoderFeatures",
    "fagerlund-features": "describe.fagerlund.FagerlundFeatures",
    "frame-mfcc-features": "describe.frame_mfcc.FrameMfcc",
    "syllable-features": "describe.syllable.SyllableFeatures",
    "tonal-features": "describe.tonal.TonalFeatures",
    "dag-scorer": "classify.dag_svm_scorer.DagScorer",
    "gmm-scorer": "classify.gmm_scorer.GmmScorer",
    "kernel-scorer": "classify.kernel_scorer.KernelScorer",
    "neighbour-scorer": "classify.neighbour_scorer.NeighbourScorer",
    "band-layout": "dsp.bands.BandLayout",
    "calibration": "classify.calibration.Calibration",
    "foreground": "dsp.foreground.Foreground",
    "network": "dsp.network.Network",
}
_NAMES = {f"dunnock.{path}": name for name, path in _CLASSES.items()}


def stage_class(name: str) -> Any:
    module, _, class_name = _CLASSES[name].rpartition(".")
    return getattr(import_module(f"dunnock.{module}"), class_name)


def stage_name(stage: object) -> str | None:
    return _NAMES.get(f"{type(stage).__module__}.{type(stage).__name__}")
