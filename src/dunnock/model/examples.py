"""The rows that a model was fitted to, which let it learn more without the recordings that they came from."""

import io
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.describe.base import Described
from dunnock.describe.windows import WindowOutputs
from dunnock.errors import ModelError
from dunnock.model.file import MAX_UNPACKED_BYTES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Examples:
    """The bytes of a compressed `.npz` file. Only retraining opens it, so analysis does not pay for that."""

    packed: NDArray[np.uint8]

    @classmethod
    def of(cls, table: "pd.DataFrame", described: Described, steps: Floats | None) -> Self:
        """Pack the boxes of a table and their description. With `steps`, each value is stored in a byte."""
        from pandas.api.types import is_numeric_dtype

        columns = [each.to_numpy(None if is_numeric_dtype(each) else np.str_) for _, each in table.items()]
        stored = described.values if steps is None else np.rint(described.values / steps).astype(np.int8)
        rows = np.rec.fromarrays(columns, formats=[each.dtype for each in columns], names=list(table.columns))
        buffer = io.BytesIO()
        windows = described.windows._asdict() if described.windows else {}
        np.savez_compressed(buffer, table=rows, values=stored, owner=described.owner, **windows)
        return cls(np.frombuffer(buffer.getvalue(), np.uint8))

    def unpack(self, steps: Floats | None) -> tuple["pd.DataFrame", Described]:
        """Give the table and description that `of` was given."""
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
