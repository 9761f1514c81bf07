"""Sample sheets, `where` and `exclude_rows`, in memory and streamed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io import exclusions, sizes
from eigenspace.io.dataset import concatenate_datasets
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import Targets
from eigenspace.io.stream import open_stream, read_dataset
from eigenspace.io.text import lines
from tests.io.samples import COUNTS, HEADER, NAMES

DATA = pd.DataFrame(COUNTS, columns=HEADER[1:]).assign(name=NAMES)
SHEET = pd.DataFrame(
    {"sample": NAMES, "batch": [*"ABC"] * 4, "dose": np.arange(12) % 2, "mass": np.arange(12) / 4}
)[::-1]


@pytest.fixture(params=["in memory", "streamed"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "streamed":
        monkeypatch.setattr(sizes, "BATCH_BYTES", 100)
        monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
        monkeypatch.setattr(lines, "_CHUNK_BYTES", 20)

    def read(data=DATA, sheet=SHEET, targets=None, **options):
        """Return all the rows, and the excluded ones."""
        data.to_csv("t.csv", index=False)
        sheet.to_csv("sheet.csv", index=False)
        stream = open_stream(
            [Path("t.csv")], ReadOptions(metadata=Path("sheet.csv"), **options), targets=targets or Targets()
        )
        return concatenate_datasets(list(stream.iter_batches("Reading"))), stream.excluded_rows.to_dict()

    return read


def test_sample_sheet_serves_every_role_and_adds_no_feature(read):
    data, _ = read(label="batch", keep=("dose",), targets=Targets(["mass"], groups="dose"))
    assert_array_equal(data.values, COUNTS)
    assert_array_equal(data.responses.values[:, 0], np.arange(12) / 4)
    assert data.get_column_values("batch") == [*"ABC"] * 4
    assert data.get_column_values(data.group_column) == [0, 1] * 6
    assert data.get_column_values(data.id_column) == NAMES


def test_numeric_key_is_not_a_feature(read):
    keys = [f"{7 * index % 12 + 50:03}" for index in range(12)]
    data, _ = read(
        DATA.drop(columns="name").assign(sample=keys), SHEET.assign(sample=keys[::-1]), label="batch"
    )
    assert_array_equal(data.values, COUNTS)
    assert data.get_column_values("batch") == [*"ABC"] * 4


def test_sheet_is_paired_by_order_only_if_the_data_has_no_names(read):
    data, _ = read(DATA.drop(columns="name"), SHEET[::-1], label="batch")
    assert data.get_column_values("batch") == [*"ABC"] * 4
    assert "matched by order" in data.warnings[0]
    with pytest.raises(ValueError, match=r"t\.csv has 12 rows and sheet\.csv has 11"):
        read(DATA.drop(columns="name"), SHEET[1:])
    with pytest.raises(ValueError, match='no row named "leaf1"; check the row names'):
        read(sheet=SHEET.assign(sample=SHEET["sample"].str.upper()))


@pytest.mark.parametrize(
    ("where", "indices"),
    [
        (["batch=A"], [0, 3, 6, 9]),
        (["batch=A,B", "dose=1.0"], [1, 3, 7, 9]),
        (["batch=A", "batch=C", "dose!=1"], [0, 2, 6, 8]),
    ],
)
def test_where_selects_rows_and_lists_the_others(read, where, indices):
    data, excluded = read(where=tuple(where))
    assert_array_equal(data.values, COUNTS[indices])
    assert excluded == dict.fromkeys(np.delete(NAMES, indices), "not selected")


def test_rows_are_excluded_by_name_or_location_before_their_cells_are_read(read):
    data, excluded = read(
        DATA.astype(str).replace(str(COUNTS[2, 0]), "lost"),
        SHEET[1:],
        exclude_rows=("leaf3,leaf12", "line 2"),
    )
    assert_array_equal(data.values, np.delete(COUNTS, [0, 2, 11], axis=0))
    assert excluded == dict.fromkeys(["leaf1", "leaf3", "leaf12"], "excluded")


def test_row_that_the_sheet_lacks_can_be_dropped(read):
    data, excluded = read(sheet=SHEET[1:], missing="drop")
    assert (data.n_rows, excluded) == (11, {"leaf12": "not in the joined file"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sheet": SHEET[1:]}, 'line 13, column "name": sheet.csv has no row named "leaf12"; add it'),
        (
            {"sheet": pd.concat([SHEET, SHEET[:1]]).rename(columns={"sample": "name"})},
            '2 rows named "leaf12"',
        ),
        ({"sheet": pd.concat([SHEET, SHEET[:1]])}, '2 rows named "leaf12"'),
        (
            {"sheet": SHEET.replace("C", ""), "targets": Targets(groups="batch")},
            'sheet.csv, line 11, column "batch" has no value',
        ),
        ({"where": ("batch=A,D",)}, 'no row with "D" in column "batch"; its first values are "A"'),
        ({"where": ("batch",)}, "COLUMN=VALUE"),
        ({"where": ("batch=A", "name=leaf2")}, "leave no row"),
        ({"exclude_rows": ("leaf1,laef2",)}, 'no row named "laef2"'),
    ],
)
def test_mistake_is_named(read, arguments, message):
    with pytest.raises(ValueError, match=message):
        read(**arguments)


def test_listing_is_bounded(read, monkeypatch):
    monkeypatch.setattr(exclusions, "MAX_LISTED_ROWS", 3)
    assert list(read(where=("batch=A",))[1]) == ["leaf2", "leaf3", "leaf5", "5 more rows (not selected)"]


@pytest.mark.parametrize("names", [("name", "name"), ("name", "sample")])
@pytest.mark.parametrize("index", [False, True])
def test_responses_are_joined_on_shared_names_in_any_order(tmp_path, names, index):
    DATA.to_csv(tmp_path / "x.csv", index=index)
    responses = SHEET[["sample", "mass"]].rename(columns={"sample": names[1]}).reset_index(drop=True)
    responses.to_csv(tmp_path / "y.csv", index=index)
    data = read_dataset([tmp_path / "x.csv"], ReadOptions(), targets=Targets([str(tmp_path / "y.csv")]))
    assert_array_equal(data.responses.values[:, 0], np.arange(12) / 4)


def test_layout_option_settles_an_ambiguous_file_of_responses(tmp_path):
    np.save(tmp_path / "x.npy", COUNTS[:2])
    (tmp_path / "y.csv").write_text("u;v\n1.250;3\n850;4\n")
    data = read_dataset(
        [tmp_path / "x.npy"], ReadOptions(thousands="."), targets=Targets([str(tmp_path / "y.csv")])
    )
    assert_array_equal(data.responses.values, [[1250, 3], [850, 4]])


def test_copy_of_the_label_is_refused_for_a_classifier(read):
    data, targets = (
        DATA.assign(kind=np.repeat(["oak", "elm"], 6), code=np.repeat([7, 3], 6)),
        Targets(needs_label=True),
    )
    with pytest.raises(ValueError, match=r'column "code" of t\.csv is a copy of the label "kind"'):
        read(data, label="kind", targets=targets)
    assert read(data, label="kind", targets=targets, columns=("a", "code"))[0].features == ["a", "code"]
    assert "code" in read(data, label="kind")[0].features
    assert (
        "code" in read(data.assign(code=[*[7] * 6, *[3] * 5, 7]), label="kind", targets=targets)[0].features
    )


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (['"Paris, TX"', "Paris", "TX"], "Paris, TX"),
        (["1.10", "1.1", "A"], "1.10"),
        (["1E1", "10", "B2"], "1E1"),
        ([2**60, 2**60 + 1, 5], str(2**60)),
    ],
)
def test_where_selects_only_the_value_as_written(read_rows, cells, value):
    rows = [["site", *HEADER[1:]], *([cell, *row] for cell, row in zip(cells * 4, COUNTS, strict=True))]
    data = read_rows(rows, where=(f"site={value}",), columns=tuple(HEADER[1:]))
    assert_array_equal(data.values, COUNTS[::3])


def test_row_name_with_a_comma_excludes_only_that_row(read_rows):
    names = ['"leaf3, leaf4"', *NAMES[1:]]
    rows = [HEADER, *([name, *row] for name, row in zip(names, COUNTS, strict=True))]
    assert_array_equal(read_rows(rows, exclude_rows=("leaf3, leaf4",)).values, COUNTS[1:])
