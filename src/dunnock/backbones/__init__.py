"""Other people's large networks. To add one, write a `base.Backbone` in a file here, and give it a line below."""

import threading
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dunnock.errors import UsageError

if TYPE_CHECKING:
    from dunnock.backbones.base import Backbone

READY_MADE = {
    "birdnet": "birdnet_v2.BirdnetV2",
    "birdnet-3": "birdnet_v3.BirdnetV3",
}
"""Each name stands for a ready-made model and for a recipe. Model files store it, so it never changes."""

_BACKBONES = READY_MADE | {"birdnet-3-preview": "birdnet_v3_preview.BirdnetV3Preview"}  # for stored models only
_lock = threading.Lock()


def get_backbone(name: str) -> "Backbone":
    """Give this process's one instance of a backbone. It reads its files only when they are first needed."""
    if name not in _BACKBONES:
        raise UsageError(f"expected a backbone among {', '.join(READY_MADE)}, got {name!r}")
    with _lock:
        return _instance(name)


@cache
def _instance(name: str) -> "Backbone":
    module, class_name = _BACKBONES[name].split(".")
    backbone: Backbone = getattr(import_module(f"{__name__}.{module}"), class_name)()
    return backbone
