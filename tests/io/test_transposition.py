from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris

from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import read_dataset
from tests.io.samples import COUNTS, NAMES, SPECTRA, WAVELENGTHS

BY_WAVELENGTH = [
    [wavelength, *column] for wavelength, column in zip(WAVELENGTHS, SPECTRA.T.tolist(), strict=True)
]
BY_GENE = [[f"g{index}", *column] for index, column in enumerate(COUNTS.T.tolist())]


@pytest.mark.parametrize(
    "rows",
    [
        [["Wavelength (nm)", *NAMES], *BY_WAVELENGTH],
        [["position", *NAMES], *BY_WAVELENGTH],
        [["", "nm", *NAMES], *([index, *row] for index, row in enumerate(BY_WAVELENGTH))],
        [["nm", "1/cm", *NAMES], *([row[0], 1e7 // row[0], *row[1:]] for row in BY_WAVELENGTH)],
        BY_WAVELENGTH,
    ],
)
def test_axis_column_names_the_variables(read_rows, rows):
    data = read_rows(rows, transpose=True)
    assert_array_equal(data.values, SPECTRA)
    assert data.features == [*map(str, WAVELENGTHS)]


def test_sample_by_which_the_file_is_sorted_stays_a_sample(read_rows):
    columns = SPECTRA.T[SPECTRA[0].argsort()]
    assert_array_equal(read_rows([NAMES, *columns], transpose=True).values, columns.T)
    assert_array_equal(read_rows(load_iris().data.T.tolist(), transpose=True).values, load_iris().data)
    with pytest.raises(AmbiguousLayoutError, match=r'"oak" is monotonic.*`id="none"`'):
        read_rows([["oak", *NAMES[1:]], *columns], transpose=True)
    assert_array_equal(
        read_rows([["oak", *NAMES[1:]], *columns], transpose=True, id="none").values, columns.T
    )


def test_feature_counts_annotations_are_not_samples(read_rows):
    header = ["Geneid", "Chr", "Start", "End", "Strand", "Length", *NAMES]
    genes = [
        [name, "7;7;7", 100 * index, "500;900;950", "+;+;+", 90 + index, *counts]
        for index, (name, *counts) in enumerate(BY_GENE)
    ]
    data = read_rows("".join("\t".join(map(str, row)) + "\n" for row in [header, *genes]), transpose=True)
    assert_array_equal(data.values, COUNTS)
    assert data.excluded_columns["Length"] == "variable annotation"


def test_id_and_exclude_can_name_columns_of_the_file(read_rows):
    rows = [
        ["code", "mass", *NAMES],
        *([code, 5 + code % 3, *row[1:]] for code, row in zip([17, 12, 19, 14], BY_GENE, strict=True)),
    ]
    data = read_rows(rows, transpose=True, id="code", exclude=("mass", "leaf1", "12"))
    assert_array_equal(data.values, COUNTS[1:, [0, 2, 3]])
    assert data.features == ["17", "19", "14"]


def test_further_header_rows_are_annotations(read_rows):
    rows = [["Sample", *NAMES], ["Age", *range(30, 42)], ["Soil", *["dry", "wet"] * 6], *BY_GENE]
    with pytest.raises(AmbiguousLayoutError, match="`header_rows=3`"):
        read_rows(rows, transpose=True)
    data = read_rows(rows, transpose=True, header_rows=3, label="Age", where=("Soil=wet",))
    assert_array_equal(data.values, COUNTS[1::2])
    assert data.get_column_values("Age") == [*range(31, 42, 2)]


def test_row_of_class_numbers_is_never_fitted_silently(read_rows):
    rows = [["Sample", *NAMES], ["Class", *[0, 1] * 6], *BY_GENE]
    with pytest.raises(AmbiguousLayoutError, match="`header_rows=2`"):
        read_rows(rows, transpose=True)
    assert_array_equal(read_rows(rows, transpose=True, label="Class").values, COUNTS)


def test_total_column_is_not_a_sample(read_rows):
    data = read_rows([["gene", *NAMES, "Total"], *([*row, sum(row[1:])] for row in BY_GENE)], transpose=True)
    assert_array_equal(data.values, COUNTS)


@pytest.mark.parametrize("header", ["", "nm,absorbance"])
def test_directory_of_two_column_files_has_a_row_per_file(tmp_path, monkeypatch, header):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for name, row in zip(NAMES, SPECTRA, strict=True):
        np.savetxt(f"scans/{name}.csv", np.c_[WAVELENGTHS, row], "%.3f", ",", header=header, comments="")
    Path("scans/sheet.csv").write_text(
        "file,kind\n" + "".join(f"{name}.csv,k{index}\n" for index, name in enumerate(NAMES))
    )
    data = read_dataset(
        [Path("scans")], ReadOptions(transpose=True, metadata=Path("scans/sheet.csv"), label="kind")
    )
    assert_array_equal(data.values, SPECTRA)
    assert data.get_column_values(data.id_column) == NAMES
    assert data.get_column_values("kind") == [f"k{index}" for index in range(12)]

    np.savetxt("scans/sheet.csv", np.c_[np.add(WAVELENGTHS, 0.25), SPECTRA[0]], "%.3f", ",")
    with pytest.raises(ValueError, match=r'sheet\.csv has no column "428"'):
        read_dataset([Path("scans")], ReadOptions(transpose=True))


@pytest.mark.parametrize("name", ["RT", "MZ", "Boise_ID"])
def test_sample_with_the_name_of_an_annotation_is_not_dropped(read_rows, name):
    rows = [["gene", NAMES[0], name, *NAMES[2:]], *BY_GENE]
    with pytest.raises(AmbiguousLayoutError, match=f'"{name}" could describe'):
        read_rows(rows, transpose=True)
    assert_array_equal(read_rows(rows, transpose=True, id="none").values, COUNTS)
    assert_array_equal(read_rows(rows, transpose=True, exclude=(name,)).values, np.delete(COUNTS, 1, axis=0))


def test_unsorted_numeric_identifiers_are_not_fitted_as_a_sample(read_rows):
    rows = [["Gene", *"abcd"], *np.c_[np.random.default_rng(0).permutation(12) * 7919 + 50_000, COUNTS]]
    with pytest.raises(AmbiguousLayoutError, match='"Gene" could describe'):
        read_rows(rows, transpose=True)
    assert_array_equal(read_rows(rows, transpose=True, id="Gene").values, COUNTS.T)
