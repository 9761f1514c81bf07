"""SPSS, Stata and SAS."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from eigenspace.core import limits
from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import read_dataset
from tests.io.samples import COUNTS, NAMES

FRAME = pd.DataFrame(np.float64(COUNTS), columns=[*"ABCD"]).assign(NAME=NAMES)
WRITERS = {
    "sav": pyreadstat.write_sav,
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("extension", WRITERS)
def test_numbers_and_text_are_read(tmp_path, extension):
    WRITERS[extension](FRAME, path := tmp_path / f"t.{extension}")
    data = read_dataset([path], ReadOptions(id="name"))
    assert_array_equal(data.values, COUNTS)
    assert data.get_column_values("NAME") == NAMES


def test_declared_missing_values_are_missing(tmp_path):
    pyreadstat.write_sav(
        FRAME.assign(A=[-9, 9999, *COUNTS[2:, 0]]),
        tmp_path / "t.sav",
        missing_ranges={"A": [-9, {"lo": 9000, "hi": 9999}]},
    )
    pyreadstat.write_dta(
        FRAME.assign(A=["a", "b", *COUNTS[2:, 0].tolist()]),
        tmp_path / "t.dta",
        missing_user_values={"A": ["a", "b"]},
    )
    for name in ("t.sav", "t.dta"):
        assert_array_equal(read_dataset([tmp_path / name], ReadOptions(missing="drop")).values, COUNTS[2:])


def test_value_labels_name_the_classes(tmp_path):
    pyreadstat.write_sav(
        FRAME.assign(sex=[1, 2] * 6),
        path := tmp_path / "t.sav",
        variable_value_labels={"sex": {1: "male", 2: "female"}},
    )
    assert read_dataset([path], ReadOptions(label="sex")).get_column_values("sex") == ["male", "female"] * 6
    assert_array_equal(read_dataset([path], ReadOptions(where=("sex=female",))).values, COUNTS[1::2])
    assert '"sex" are codes with labels' in read_dataset([path], ReadOptions()).warnings[0]


def test_file_that_cannot_fit_in_memory_is_refused(tmp_path, monkeypatch):
    pyreadstat.write_dta(FRAME, path := tmp_path / "t.dta")
    monkeypatch.setattr(limits, "memory", lambda: 1000)
    with pytest.raises(ValueError, match="GB of memory"):
        read_dataset([path], ReadOptions())
