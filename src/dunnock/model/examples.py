"""The rows that a model was fitted to, which let it learn more without the recordings that they came from."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.describe.base import Described
from dunnock.describe.windows import WindowOutputs
from dunnock.dsp.fingerprint import Fingerprint
from dunnock.errors import ModelError
from dunnock.model.file import MAX_UNPACKED_BYTES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows, as the bytes of a compressed `.npz` file. Analysis never unpacks them, which saves time."""

    packed: NDArray[np.uint8]

    @classmethod
    def of(cls, table: "pd.DataFrame", described: Described, steps: Floats | None) -> Self:
        """Pack the boxes of a table and their description. With `steps`, each value is stored in a byte."""
        from pandas.api.types import is_numeric_dtype

        columns = [each.to_numpy(None if is_numeric_dtype(each) else np.str_) for _, each in table.items()]
        stored = described.values if steps is None else np.rint(described.values / steps).astype(np.int8)
        rows = np.rec.fromarrays(columns, formats=[each.dtype for each in columns], names=list(table.columns))
        windows = described.windows._asdict() if described.windows else {}
        return cls.of_arrays(table=rows, values=stored, owner=described.owner, **windows)

    @classmethod
    def of_arrays(cls, **arrays: Any) -> Self:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return cls(np.frombuffer(buffer.getvalue(), np.uint8))

    def with_fingerprints(self, prints: Sequence[Fingerprint]) -> Self:
        """Return a copy that also holds these fingerprints, at a byte a step. Rounding away from 0 keeps the signs."""
        lengths = [len(each.steps) for each in prints]
        steps = np.zeros((len(prints), max(lengths, default=0)), np.int8)
        for row, (own, _) in zip(steps, prints, strict=True):
            share_of_largest = np.abs(own) / (np.abs(own).max() or 1)
            row[: len(own)] = np.sign(own) * np.ceil(127 * share_of_largest)
        kept = {"print_steps": steps, "print_lengths": lengths, "print_sound_s": [each.sound_s for each in prints]}
        return self.of_arrays(**self.arrays() | kept)

    def fingerprints(self) -> list[Fingerprint]:
        """List the fingerprints of the training recordings. An older model has none."""
        arrays = self.arrays()
        rows = zip(*(arrays.get(f"print_{name}", ()) for name in ("steps", "lengths", "sound_s")), strict=False)
        return [Fingerprint(steps[:length].astype(np.float32), sound_s) for steps, length, sound_s in rows]

    def sounds(self) -> set[str]:
        """Return the `sound_id` of each recording that has a row."""
        table = self.arrays()["table"]
        return set(table["sound"].tolist()) - {""} if "sound" in (table.dtype.names or ()) else set()

    def unpack(self, steps: Floats | None) -> tuple["pd.DataFrame", Described]:
        """Return the table and description that `of` packed."""
        import pandas as pd

        arrays = self.arrays()
        try:
            values = arrays["values"] if steps is None else arrays["values"] * steps
            windows = WindowOutputs._make(arrays[name] for name in WindowOutputs._fields) if "runs" in arrays else None
            return pd.DataFrame(arrays["table"]), Described(values, arrays["owner"], None, windows)
        except (KeyError, ValueError) as error:
            raise ModelError(f"the model's examples are damaged ({error})") from error

    def arrays(self) -> dict[str, NDArray[Any]]:
        buffer = io.BytesIO(self.packed.tobytes())
        try:
            with zipfile.ZipFile(buffer) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"they unpack to more than {MAX_UNPACKED_BYTES // 1024**2} MiB")
            buffer.seek(0)
            with np.load(buffer, allow_pickle=False) as arrays:
                return dict(arrays)
        except Exception as error:  # Damage can show in zipfile, zlib or NumPy.
            raise ModelError(f"the model's examples are damaged ({error})") from error
