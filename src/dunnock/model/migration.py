"""Bringing the model files of earlier releases to the present format, with the same answers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dunnock.describe.windows import NO_VOICE, WindowOutputs

_BACKBONE_OF_VERSION = {"2.4": "birdnet", "3.0": "birdnet-3-preview"}


def migrated_fields(model: dict[str, Any], version: int) -> dict[str, Any]:
    """Change the stored JSON, before any stage is built from it."""
    if version < 2:
        model["songs"] = None
        for name in ("calibration", "recording_calibration"):
            model[name]["fields"]["label_noise"] = model[name]["fields"].pop("surprise")
    if version < 4 and model["songs"] and model["songs"]["stage"] == "song-naming":
        model["songs"]["fields"]["context_s"] = 0
    if version < 4 and model["description"]["stage"] == "birdnet-and-encoder":
        model["description"]["stage"], fields = "backbone-and-encoder", model["description"]["fields"]
        fields["backbone"] = _BACKBONE_OF_VERSION[fields.pop("version")]
        fields["masks_spectrogram"] = False
    return model


def migrated_stages(model: dict[str, Any], version: int) -> dict[str, Any]:
    """Change the built stages. Up to format 3, a backbone's outputs were further columns of each box's description."""
    if version >= 4 or "outputs" not in model:
        return model
    description, width = model["description"], len(model["description"].steps)
    if rejections := model["rejections"]:
        model["rejections"] = replace(rejections, centres=rejections.centres[:, :width])
    if examples := model["examples"]:
        arrays = examples.arrays()
        arrays["values"], windows = split_format_3_rows(arrays["values"], description.network.embedding_size, width)
        model["examples"] = examples.of_arrays(**arrays, **windows._asdict())
    return model


def split_format_3_rows(
    rows: NDArray[np.int8], embedding_size: int, width: int
) -> tuple[NDArray[np.int8], WindowOutputs]:
    """Split rows into their first `width` columns, which are the description, and the backbone's outputs.

    The further columns were the logarithm of the embedding's length, the rest of the window's vector, and the change of
    the whole vector when the box's voice was alone.
    """
    rest_size = (rows.shape[1] - width - 1 - embedding_size) // 2
    log_length, rest, change = np.split(rows[:, width:], [1, 1 + rest_size], axis=1)
    of_window = np.hstack([rows[:, :embedding_size], rest, log_length])
    windows, window = _distinct(of_window)
    # Equal changes to two windows are two voices.
    voices, voice = _distinct(np.hstack([change, log_length, of_window]))
    runs = np.vstack([windows, voices[:, : windows.shape[1]]])
    outputs = WindowOutputs(runs, window, np.where(change.any(axis=1), len(windows) + voice, NO_VOICE))
    return rows[:, :width], outputs.take(np.arange(len(rows)))


def _distinct(rows: NDArray[np.int8]) -> tuple[NDArray[np.int8], NDArray[np.intp]]:
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    _, firsts, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[firsts], which
