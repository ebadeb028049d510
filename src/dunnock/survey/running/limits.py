"""Each recording's place and week, which limit a ready-made model to the species that are likely there."""

import hashlib
import json
from datetime import datetime
from functools import lru_cache

from dunnock.audio.metadata import Metadata
from dunnock.model.birdnet.limits import Limits
from dunnock.model.model import Model
from dunnock.survey.journal import Entry
from dunnock.survey.workers.jobs import FileInfo


def completed(limits: Limits | None, stated: FileInfo | Entry) -> Limits | None:
    """`Limits.completed`, from what the journal holds of a recording."""
    if limits is None:
        return None
    start = datetime.fromisoformat(stated.start) if stated.start else None
    return limits.completed(Metadata(start, stated.latitude, stated.longitude))


@lru_cache
def limits_key(limits: Limits | None) -> str:
    """As the journal notes the limits that a file's guesses were made under; "" for none."""
    is_limited = limits is not None and (limits.species or limits.lat is not None)
    return hashlib.blake2b(json.dumps(limits).encode(), digest_size=8).hexdigest() if is_limited else ""


def limited(model: Model, limits: Limits | None) -> Model:
    return model.limited(*limits) if limits and limits_key(limits) else model
