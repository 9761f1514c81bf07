from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io.lookups import read_lookup_table
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import Targets
from eigenspace.io.sources import open_sources
from eigenspace.io.stream import read_dataset

DATA = "id,a,b,fat,salt,kind\np,1,2,10,5,none\nq,3,1,20,6,-\np,2,7,30,7,oak\n"


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*y, data=DATA, file="", groups=None, copies=1, **options):
    Path("x.csv").write_text(data)
    Path("y.csv").write_text(file)
    targets = Targets(y, groups, needs_responses=bool(y), needs_label=not y)
    return read_dataset([Path("x.csv")] * copies, ReadOptions(**options), targets=targets)


@pytest.mark.parametrize("y", [("fat", "salt"), ("fat,salt",), ("fat:salt",), ("*a*t",)])
def test_responses_are_named_like_columns_and_are_not_features(y):
    data = read(*y, copies=2)
    assert (data.features, data.responses.features) == (["a", "b"], ["fat", "salt"])
    assert_array_equal(data.responses.values, [[10, 5], [20, 6], [30, 7]] * 2)


def test_a_response_named_index_is_not_taken_for_row_names():
    data = read("index", data="a,index\n1,1.33\n2,1.33\n")
    assert (data.id_column, data.responses.features) == (None, ["index"])


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("id,v\nq,2\nz,9\np,1\n", [1, 2, 1]),
        ("id,v\np,1\nq,2\np,3\n", [1, 2, 3]),
        ("v\n3\n2\n1\n", [3, 2, 1]),
    ],
)
def test_a_file_of_responses_is_matched_by_name_or_else_by_order(file, expected):
    assert_array_equal(read("y.csv", file=file).responses.values[:, 0], expected)


def test_the_id_column_names_the_rows_of_both_files():
    data = read("y.csv", data="no,a\n7,1\n8,5\n", file="v,no\n80,8\n70,7\n", id="no")
    assert_array_equal(data.responses.values, [[70], [80]])


def test_columns_after_the_file_choose_among_its_responses():
    file = "u,v,lab\n1,4,x\n2,5,x\n3,6,x\n"
    assert_array_equal(read("y.csv", "v", file=file).responses.values, [[4], [5], [6]])
    assert 'y.csv: column "lab" is set aside (text)' in read("y.csv", file=file).warnings


def test_a_vector_is_one_response():
    np.save("y.npy", [4, 5, 6])
    assert_array_equal(read("y.npy").responses.values, [[4], [5], [6]])


def test_none_and_a_dash_are_classes():
    assert read(label="kind").get_column_values("kind") == ["none", "-", "oak"]


def test_dropping_covers_responses_labels_groups_and_unmatched_rows():
    incomplete = "a,v,kind,batch\n1,1,1,u\n2,NA,2,u\n3,3,NA,w\n4,4,2,\n"
    assert_array_equal(
        read("v", data=incomplete, groups="batch", label="kind", missing="drop").values, [[1], [3]]
    )
    assert read(data=incomplete, columns=("a",), label="kind", missing="drop").get_column_values("kind") == [
        1,
        2,
        2,
    ]
    assert read("y.csv", file="id,v\nq,2\n", missing="drop").get_column_values("id") == ["q"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["y.csv"], {"file": "v\n1\n2\n"}, "x.csv has 3 rows and y.csv has 2"),
        (["y.csv"], {"file": "id,v\np,1\n"}, 'line 3, column "id": y.csv has no row named "q"'),
        (["y.csv"], {"file": "id,v\np,1\np,2\nq,3\n"}, '2 rows named "p"'),
        (["y.csv"], {"file": "fat\n10\n20\n30\n"}, '"fat" of x.csv is a copy of the response'),
        (["y.csv"], {"file": "v\n1\nlost\n3\n"}, "line 3.*after the file in `y`"),
        (["kind"], {}, "holds text.*lda"),
        (["fta"], {}, 'did you mean "fat"'),
        (["fat"], {"exclude": ("fat",)}, "every column of `y`"),
        ([], {"data": "a,k\n1,x\n2,NA\n", "label": "k"}, 'line 3, column "k" has no value.*1 row'),
        (["a"], {"data": "a,b,g\n1,2,\n2,3,u\n", "groups": "g"}, 'line 2, column "g" has no value'),
    ],
)
def test_a_mistake_in_the_targets_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        read(*y, **options)


@pytest.mark.parametrize("name", ["lab.csv", "lab.xls", "lab.ods", "lab.mat", "lab.csv.gz"])
def test_a_file_of_responses_that_does_not_exist_is_not_taken_for_a_column(tmp_path, name):
    (tmp_path / "x.csv").write_text("a,b\n1,2\n3,5\n", encoding="utf-8")
    with pytest.raises(FileNotFoundError, match=f"{name} does not exist"):
        read_dataset([tmp_path / "x.csv"], ReadOptions(), targets=Targets([str(tmp_path / name)]))


ORDER = [3, 0, 7, 10, 1, 9, 4, 11, 2, 8, 5, 6]
NUMBERS = np.arange(1, 13)
FEATURES = pd.DataFrame({"a": np.sin(NUMBERS), "b": np.cos(NUMBERS)})
RESPONSES = NUMBERS + 0.5
DATES = pd.date_range("2020-01-01", periods=12)


def read_joined(kind, file="y.csv", paths=("x.csv",), **options):
    """Read the response "v" from `file`, as a sample sheet or as a file of responses."""
    metadata, y = (Path(file), ("v",)) if kind == "metadata" else (None, (file, "v"))
    return read_dataset(
        [*map(Path, paths)],
        ReadOptions(metadata=metadata, **options),
        targets=Targets(y, needs_responses=True),
    )


def shuffle_rows(**columns):
    return pd.DataFrame(columns).iloc[ORDER].reset_index(drop=True)


@pytest.fixture(params=["metadata", "y"])
def kind(request):
    return request.param


@pytest.mark.parametrize("name", ["id", "sample"])
def test_a_shared_key_outranks_two_pandas_indices(kind, name):
    FEATURES.assign(**{name: NUMBERS + 100}).to_csv("x.csv")
    shuffle_rows(**{name: NUMBERS + 100}, v=RESPONSES).to_csv("y.csv")
    assert_array_equal(read_joined(kind).responses.values[:, 0], RESPONSES)


def test_an_unnamed_counter_is_not_paired_with_a_named_column():
    FEATURES.assign(id=NUMBERS).to_csv("x.csv", index=False)
    shuffle_rows(sample=NUMBERS, v=RESPONSES).set_axis(NUMBERS).to_csv("y.csv")
    assert_array_equal(read_joined("metadata").responses.values[:, 0], RESPONSES)
    with pytest.raises(ValueError, match='`id="id"`'):
        read_joined("y")
    assert_array_equal(read_joined("y", id="id").responses.values[:, 0], RESPONSES)


@pytest.mark.parametrize("name", ["no", ""])
def test_a_counter_that_restarts_in_each_file_is_not_a_key(kind, name):
    FEATURES.set_axis(NUMBERS).to_csv("x.csv", index_label=name)
    table, paths = pd.DataFrame({"v": np.arange(24) + 0.5}, index=range(1, 25)), ["x.csv"] * 2
    table.to_csv("y.csv", index_label=name)
    assert_array_equal(read_joined(kind, paths=paths).responses.values[:, 0], np.arange(24) + 0.5)
    table[::-1].to_csv("y.csv", index_label=name)
    with pytest.raises(ValueError, match=r'restarts in x\.csv.*`id="none"`'):
        read_joined(kind, paths=paths)


def test_id_none_matches_by_order(kind):
    FEATURES.assign(sample=list("abcdefghijkl")).to_csv("x.csv", index=False)
    shuffle_rows(sample=list("abcdefghijkl"), v=RESPONSES).to_csv("y.csv", index=False)
    assert_array_equal(read_joined(kind, id="none").responses.values[:, 0], RESPONSES[ORDER])


@pytest.mark.parametrize("id_option", [None, "sample"])
@pytest.mark.parametrize(
    ("data_keys", "table_keys", "file"),
    [
        (NUMBERS + 100, NUMBERS + 100, "y.csv"),
        (NUMBERS + 10**12, NUMBERS + 10**12, "y.csv"),
        (NUMBERS, NUMBERS * 1.0, "y.csv"),
        ([f"{number:02}" for number in NUMBERS + 6], NUMBERS + 6, "y.xlsx"),
        ([f"S{number}" for number in NUMBERS], [f"s{number}" for number in NUMBERS], "y.csv"),
        (DATES, DATES, "y.parquet"),
    ],
)
def test_a_shared_column_is_joined_by_value(kind, data_keys, table_keys, file, id_option):
    FEATURES.assign(sample=data_keys).to_csv("x.csv", index=False)
    table = shuffle_rows(v=RESPONSES, Sample=table_keys)
    {"y.csv": table.to_csv, "y.xlsx": table.to_excel, "y.parquet": table.to_parquet}[file](file, index=False)
    data = read_joined(kind, file, id=id_option)
    assert data.features == ["a", "b"]
    assert_array_equal(data.responses.values[:, 0], RESPONSES)


def test_a_shared_column_that_does_not_match_is_refused(kind):
    FEATURES.assign(sample=NUMBERS + 100).to_csv("x.csv", index=False)
    shuffle_rows(v=RESPONSES, sample=NUMBERS + 200).to_csv("y.csv", index=False)
    with pytest.raises(ValueError, match='`id="sample"`'):
        read_joined(kind)


def test_keys_that_are_equal_only_by_value_stay_distinct():
    with pytest.raises(ValueError, match='no row named "S1"'):
        read("y.csv", data="id,a\ns1,1\nS1,2\ns2,4\n", file="id,v\ns1,5\ns2,6\n")


def test_sheet_and_key_apply_to_a_joined_file_unless_the_data_takes_them():
    FEATURES.to_csv("x.csv", index=False)
    np.savez("y.npz", other=np.ones((3, 2)), octane=[[7], [9], [8]])
    with pd.ExcelWriter("y.xlsx") as writer:
        pd.DataFrame({"old": [1, 5]}).to_excel(writer, sheet_name="old", index=False)
        pd.DataFrame({"new": [2, 7]}).to_excel(writer, sheet_name="new", index=False)
    text, arrays, workbook = open_sources([Path("x.csv"), Path("y.npz"), Path("y.xlsx")])
    assert read_lookup_table(workbook, ReadOptions(sheet="new"), [text]).names == ["new"]
    assert read_lookup_table(workbook, ReadOptions(sheet="new"), [workbook]).names == ["old"]
    assert_array_equal(read_lookup_table(arrays, ReadOptions(key="octane"), [text]).matrix, [[7], [9], [8]])


def test_sheet_selects_the_joined_values(kind):
    FEATURES.to_csv("x.csv", index=False)
    with pd.ExcelWriter("y.xlsx") as writer:
        pd.DataFrame({"v": -RESPONSES}).to_excel(writer, sheet_name="old", index=False)
        pd.DataFrame({"v": RESPONSES}).to_excel(writer, sheet_name="new", index=False)
    data = read_joined(kind, file="y.xlsx", sheet="new")
    assert_array_equal(data.responses.values[:, 0], RESPONSES)


def test_a_single_transposed_sample_is_joined_by_its_header(kind):
    Path("x.csv").write_text("gene,B\ng1,5\ng2,9\ng3,4\n")
    Path("y.csv").write_text("sample,v\nA,1\nB,2\n")
    assert_array_equal(read_joined(kind, transpose=True).responses.values, [[2]])


def test_scans_of_the_same_name_are_joined_by_their_directories(kind):
    for day in ("day1", "day2"):
        Path("scans", day).mkdir(parents=True)
        Path("scans", day, "s0.csv").write_text("nm,absorbance\n400,0.5\n402,0.9\n404,0.4\n")
    Path("y.csv").write_text("file,v\nday2/s0.csv,2\nday1/s0.csv,1\n")
    assert_array_equal(read_joined(kind, paths=["scans"], transpose=True).responses.values, [[1], [2]])


def test_a_counter_that_matches_a_shuffled_column_of_another_name_needs_id(kind):
    FEATURES.assign(sample=NUMBERS).to_csv("x.csv", index=False)
    shuffle_rows(specimen=NUMBERS, v=RESPONSES).to_csv("y.csv", index=False)
    with pytest.raises(ValueError, match='`id="sample"`'):
        read_joined(kind)
    assert_array_equal(read_joined(kind, id="sample").responses.values[:, 0], RESPONSES)


def test_names_that_differ_in_case_and_in_header_are_not_matched_by_order():
    data, file = "sample,a\nP,1\nQ,2\nR,4\nS,3\n", "name,v\nq,5\np,6\ns,1\nr,9\n"
    assert_array_equal(read("y.csv", data=data, file=file, id="sample").responses.values[:, 0], [6, 5, 9, 1])
    with pytest.raises(ValueError, match=r'"name" of y\.csv disagree'):
        read("y.csv", data=data, file=file)
