from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dunnock.arguments import as_list


@pytest.mark.parametrize("one", ["a.wav", Path("a.wav"), pd.DataFrame({"file": ["a", "b"]}), np.zeros((2, 9)), 3, None])
def test_one_thing_is_not_taken_apart(one):
    [item] = as_list(one)
    assert item is one


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Series, dict.fromkeys])
def test_any_iterable_of_paths_gives_its_items(container):
    assert as_list(container(["a.wav", "b.wav"])) == ["a.wav", "b.wav"]
