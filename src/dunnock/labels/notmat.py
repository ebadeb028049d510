"""The .not.mat files of evsonganaly: onsets and offsets in milliseconds, and one letter for each syllable."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.text import check_size

_MAX_BYTES = 1 << 20
_NOT_YET_LABELLED = "-"


def events(path: Path) -> pd.DataFrame:
    from scipy.io import loadmat

    check_size(path, _MAX_BYTES)
    try:
        with warnings.catch_warnings(action="error"), path.open("rb") as file:
            stored = loadmat(file, variable_names=["onsets", "offsets", "labels"])
            start_s, end_s = (np.ravel(stored[name]).astype(float) / 1000 for name in ("onsets", "offsets"))
            letters = np.ravel(stored["labels"])
            labels = "".join(letters if letters.dtype.kind == "U" else [chr(int(code)) for code in letters])
    except Exception as error:  # SciPy raises almost anything on a damaged file.
        raise LabelError(f"{path}: not a MATLAB file (version 7 or older) with onsets, offsets and labels") from error
    if not len(start_s) == len(end_s) == len(labels):
        raise LabelError(f"{path}: {len(start_s)} onsets, {len(end_s)} offsets and {len(labels)} labels do not match")
    names = ["" if letter == _NOT_YET_LABELLED else letter for letter in labels]
    table = pd.DataFrame({"file": "", "start_s": start_s, "end_s": end_s, "label": names})
    table.index += 1
    return table
