"""The model file: a zip of `model.json` and plain `.npy` arrays. Nothing in it is ever executed as Python."""

import dataclasses
import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dunnock import __version__
from dunnock.backbones import READY_MADE
from dunnock.errors import MissingExtra, ModelError
from dunnock.files import PathLike, atomic_write
from dunnock.model.migration import migrated_fields, migrated_stages
from dunnock.model.stages import stage_class, stage_name

Built = TypeVar("Built")

FORMAT = "dunnock-model"
FORMAT_VERSION = 4
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_JSON_BYTES = 64 * 1024**2
_HEADER = "model.json"


def write_model(path: PathLike, fields: Mapping[str, Any]) -> None:
    """Write a model file atomically. The same fields give the same bytes."""
    stored, arrays = _encoded(fields)
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    text = json.dumps({**header, "model": stored}, indent=1, default=_plain_value)
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in {_HEADER: text.encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def stored_fields(stage: Any) -> dict[str, Any]:
    return {field.name: getattr(stage, field.name) for field in dataclasses.fields(stage) if field.init}


def stages_digest(stages: Sequence[Any]) -> str:
    """Return a SHA-256 digest that is the same for stages that would be stored alike."""
    stored, arrays = _encoded({"stages": list(stages)})
    digest = hashlib.sha256(json.dumps(stored, default=_plain_value).encode())
    for content in arrays.values():
        digest.update(content)
    return digest.hexdigest()


def _encoded(fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Encode the fields as JSON values. Return those, and the `.npy` members that they refer to."""
    members: dict[str, bytes] = {}

    def encode(value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray | np.floating | float) and not _is_storable(np.asarray(value)):
            raise ModelError(f"the model cannot be saved: {place} holds something other than finite numbers")
        if isinstance(value, np.ndarray):
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            members[f"{place}.npy"] = buffer.getvalue()
            return {"array": f"{place}.npy"}
        if dataclasses.is_dataclass(value):
            if (stage := stage_name(value)) is None:
                raise ModelError(f"a model file cannot hold a {type(value).__name__}, which is not one of Dunnock's")
            inner = {name: encode(item, f"{place}/{name}") for name, item in stored_fields(value).items()}
            return {"stage": stage, "fields": inner}
        if isinstance(value, dict):
            return {"notes": value}
        if isinstance(value, tuple | list):
            return [encode(item, f"{place}/{index}") for index, item in enumerate(value)]
        return value

    return {name: encode(value, name) for name, value in fields.items()}, members


def _plain_value(value: Any) -> Any:
    """Convert a setting that was given as a NumPy number, an array, a range or the like to a JSON value."""
    return np.asarray(value).tolist()


def read_model(path: PathLike, build: Callable[..., Built]) -> Built:
    """Pass the stored fields to `build`. Whatever is wrong with the file, the error is a ModelError that names it."""
    try:
        # What damaged numbers lead to is judged by `build`, and needs no warning besides.
        with zipfile.ZipFile(path) as archive, np.errstate(all="ignore"):
            header = _read_header(archive)
            version = header["format_version"]
            stages = _decode_fields(migrated_fields(header["model"], version), archive, set(archive.namelist()))
            return build(**migrated_stages(stages, version))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except MissingExtra:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        names = " or ".join(READY_MADE)
        raise ModelError(f"{path}: {error.strerror}; expected a model file, or a ready-made model: {names}") from None
    except MemoryError:
        raise ModelError(f"{path}: there is not enough free memory to open this model") from None
    except Exception as error:  # A damaged field can fail in any library that a stage uses.
        raise ModelError(f"{path}: not a Dunnock model, or damaged ({error})") from error


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise ModelError("a zip file, but not a Dunnock model, or damaged")
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_HEADER).file_size > MAX_JSON_BYTES:
        raise ModelError(
            f"unpacks to {unpacked // 1024**2} MiB; the limit is {MAX_UNPACKED_BYTES // 1024**2} MiB, "
            f"and {MAX_JSON_BYTES // 1024**2} MiB for {_HEADER}"
        )
    header: dict[str, Any] = json.loads(_member_bytes(archive, _HEADER))
    if header.get("format") != FORMAT:
        raise ModelError("not a Dunnock model")
    if header["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"made by a newer Dunnock (model format {header['format_version']}; this one reads up to "
            f"{FORMAT_VERSION}); upgrade Dunnock to use it"
        )
    return header


def _member_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # An unbounded read would inflate everything before noticing that the declared size was false.
        return member.read(archive.getinfo(name).file_size + 1)


def _decode_fields(fields: dict[str, Any], archive: zipfile.ZipFile, unread: set[str]) -> dict[str, Any]:
    return {name: _decode(value, archive, unread) for name, value in fields.items()}


def _decode(value: Any, archive: zipfile.ZipFile, unread: set[str]) -> Any:
    match value:
        case {"array": name}:
            # Reading one member many times would get round the limit on size.
            unread.remove(name)
            return _read_array(_member_bytes(archive, name))
        case {"stage": name, "fields": fields}:
            try:
                stage = stage_class(name)
            except KeyError:
                raise ModelError(f"it needs a stage {name!r} that this Dunnock lacks; upgrade Dunnock") from None
            return stage(**_decode_fields(fields, archive, unread))
        case {"notes": notes}:
            return dict(notes)
        case list():
            return tuple(_decode(item, archive, unread) for item in value)
        case float() if not math.isfinite(value):
            raise ModelError(f"damaged: a setting is {value}")
    return value


def _read_array(content: bytes) -> NDArray[Any]:
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ModelError("damaged: an array is shorter than it claims")
    array: NDArray[Any] = np.load(io.BytesIO(content), allow_pickle=False)
    if not _is_storable(array):
        raise ModelError("damaged: an array holds something other than finite numbers")
    return array


def _is_storable(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fiub" and array.dtype.isnative and bool(np.isfinite(array).all())
