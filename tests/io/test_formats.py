import datetime
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite, savemat

from eigenspace.io import sizes
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import ExpectedSchema, Targets
from eigenspace.io.stream import read_dataset

VALUES = np.array([[1.5, 20], [0.1, -3], [4, 0]])
ROWS = [["id", "a", "b"], ["007", 1.5, 20], ["008", 0.1, -3], ["009", 4, 0]]
# Written by xlwt, pyxlsbwriter and odfpy. The sheets are Notes (text), Hidden, Counts (whole numbers),
# Trees (ROWS under a title, with dates and truth values) and Faulty.
WORKBOOKS = Path(__file__).parent / "workbooks"
OTHER_WORKBOOKS = ["trees.xls", "trees.xlsb", "trees.ods"]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, expected=None, **options):
    return read_dataset([Path(name)], ReadOptions(**options), expected=expected)


def workbook(name="t.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def parquet(name="t.parquet", **columns):
    pyarrow.parquet.write_table(pa.table(columns), name)
    return name


def test_a_sheet_is_laid_out_like_a_text_file():
    day = datetime.date(2024, 1, 31)
    rows = [[], [None, "Trees"], [], [None, *ROWS[0], "day"], *([None, *row, day] for row in ROWS[1:])]
    data = read(workbook(Data=rows))
    assert_array_equal(data.values, VALUES)
    assert data.get_column_values("id") == ["007", "008", "009"]
    assert data.excluded_columns == {"id": "row names", "day": "dates"}
    assert data.locate_cell(1, "b") == 't.xlsx, row 6, column "b"'


def test_wavelengths_in_a_sheet_are_names_without_a_fraction():
    assert read(workbook(Data=[[900, 902, 904], [0.3, 0.1, 0.7]])).features == ["900", "902", "904"]


def test_an_error_in_a_formula_is_not_a_missing_value():
    with pytest.raises(ValueError, match='row 5, column "a": "#DIV/0!" is not a number'):
        read(workbook(Data=[*ROWS, ["010", "#DIV/0!", 1]]))


def test_the_first_sheet_with_numbers_is_read_unless_another_is_named():
    name = workbook(Notes=[["Read me"]], Old=ROWS, New=[["c", "d"], [7, 2]])
    assert_array_equal(read(name).values, VALUES)
    assert '"Old" is read; `sheet` picks another, from "Notes" and "New"' in read(name).warnings[0]
    assert read(name, sheet="new").features == read(name, sheet="3").features == ["c", "d"]
    with pytest.raises(ValueError, match='no sheet "Nwe"; choose with `sheet` from "Notes"'):
        read(name, sheet="Nwe")


def test_a_cell_at_the_far_corner_of_a_sheet_is_refused_but_a_colour_there_is_not():
    book = openpyxl.load_workbook(workbook(Data=ROWS))
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    book.save("t.xlsx")
    assert_array_equal(read("t.xlsx").values, VALUES)
    book.active["XFD1048576"] = 1
    book.save("t.xlsx")
    with pytest.raises(ValueError, match=r"max 100000000\)\); delete any cells far from the table"):
        read("t.xlsx")


def test_a_cell_at_the_far_corner_of_an_ods_sheet_is_refused():
    with pytest.raises(ValueError, match="delete any cells far from the table"):
        read(WORKBOOKS / "far.ods")


@pytest.mark.parametrize("name", OTHER_WORKBOOKS)
def test_every_kind_of_workbook_gives_the_same_table(name):
    data = read(WORKBOOKS / name, sheet="Trees")
    assert_array_equal(data.values, VALUES)
    assert data.features == ["Länge", "b"]
    assert data.get_column_values("id") == ["007", "008", "009"]
    assert data.excluded_columns == {"id": "row names", "day": "dates", "ok": "text"}
    assert data.locate_row(1) == "row 5"
    with pytest.raises(ValueError, match='row 5, column "a": "#DIV/0!" is not a number'):
        read(WORKBOOKS / name, sheet="Faulty")


@pytest.mark.parametrize("name", OTHER_WORKBOOKS)
def test_a_sheet_of_whole_numbers_is_not_passed_over_but_a_hidden_one_is(name):
    assert_array_equal(read(WORKBOOKS / name).values, [[1, 2], [3, 5], [4, 1]])


def test_a_workbook_that_unpacks_past_the_limit_is_refused():
    with zipfile.ZipFile(workbook(Data=ROWS), "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = sizes.MAX_WORKBOOK_BYTES
    with pytest.raises(ValueError, match="the limit is 2 GB"):
        read("t.xlsx")


@pytest.mark.parametrize("kinds", [np.array(["oak", "ash", "el"]), np.array(["oak", "ash", "el"], object)])
def test_mat_gives_its_matrix_with_its_vectors(kinds):
    savemat("t.mat", {"X": VALUES, "n": 3, "age": [7, 8, 9], "kind": kinds, "columns": ["a", "b"]})
    data = read("t.mat", label="kind", keep=("age",))
    assert_array_equal(data.values, VALUES)
    assert data.features == ["a", "b"]
    assert (data.get_column_values("kind"), data.get_column_values("age")) == (
        ["oak", "ash", "el"],
        [7, 8, 9],
    )


def test_a_key_picks_a_matrix_of_a_mat_file_even_among_faces():
    savemat("t.mat", {"A": np.eye(2), "B": sparse.csc_array(VALUES), "S": {"x": 1}})
    assert_array_equal(read("t.mat", key="B").values.toarray(), VALUES)
    with pytest.raises(ValueError, match='`key` from "A" and "B"'):
        read("t.mat")
    with pytest.raises(ValueError, match='"S" is not an array of numbers'):
        read("t.mat", key="S")
    savemat("t.mat", {"fea": VALUES})
    assert_array_equal(read("t.mat", key="fea").values, VALUES)


def test_single_row_in_a_mat_file_is_one_sample():
    savemat("t.mat", {"x": VALUES[:1]})
    assert_array_equal(read("t.mat").values, VALUES[:1])


def test_a_vector_in_a_mat_file_is_one_response():
    savemat("y.mat", {"y": [4, 5, 6]})
    np.save("x.npy", VALUES)
    data = read_dataset([Path("x.npy")], ReadOptions(), targets=Targets(["y.mat"]))
    assert_array_equal(data.responses.values, [[4], [5], [6]])


def test_matrix_market_is_read_dense_sparse_and_gzipped():
    mmwrite("dense.mtx", VALUES)
    assert_array_equal(read("dense.mtx").values, VALUES)
    mmwrite("t.mtx", sparse.coo_array(VALUES))
    Path("t.mtx.gz").write_bytes(gzip.compress(Path("t.mtx").read_bytes()))
    assert_array_equal(read("t.mtx.gz", transpose=True).values.toarray(), VALUES.T)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("2 2 1\n3 1 1.0", "cannot be read as Matrix Market"),
        ("2 2 1\n1 1 1,5", "line 3 holds something other than numbers"),
        ("2 2 2\n1 1 1.0", "cannot be read as Matrix Market"),
        ("2 2 9999999999999\n1 1 1.0", "GB of memory"),
        ("9999999999999 2 1\n1 1 1.0", "GB of memory"),
        ("2 30000000 1\n1 1 1.0", "30,000,000 columns, and the limit is 20,000,000"),
    ],
)
def test_matrix_market_sizes_are_checked(lines, message):
    Path("t.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{lines}\n")
    with pytest.raises(ValueError, match=message):
        read("t.mtx")


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        ("coordinate integer", "2 1 2\n1 1 2e3\n2 1 -1.5"),
        ("array INTEGER", "% an integer matrix\r\n2 1\r\n 2.0E+03 \r\n\r\n-15e-1"),
    ],
)
def test_matrix_market_integer_header_does_not_truncate_values(header, lines):
    Path("t.mtx").write_bytes(f"%%MatrixMarket matrix {header} general\n{lines}".encode())
    assert_array_equal(sparse.csr_array(read("t.mtx").values).toarray(), [[2000], [-1.5]])


@pytest.mark.parametrize(
    ("field", "entry"),
    [
        ("real", "1 1 2 7"),
        ("real", "1 1.5 2"),
        ("real", "1 1 1.2.3"),
        ("integer", "1 1 5-3"),
        ("pattern", "1 1 2"),
    ],
)
def test_matrix_market_entry_must_have_the_declared_form(field, entry):
    Path("t.mtx").write_text(f"%%MatrixMarket matrix coordinate {field} general\n2 2 1\n{entry}\n")
    with pytest.raises(ValueError, match=r"line 3 .* 2 integer indices and \d value"):
        read("t.mtx")


@pytest.mark.parametrize(
    ("name", "write"), [("t.npz", lambda name, arrays: np.savez(name, **arrays)), ("t.mat", savemat)]
)
def test_three_dimensional_array_is_never_left_out_silently(name, write):
    write(name, {"cube": np.ones((4, 2, 5)), "table": VALUES})
    assert read(name).warnings == [
        'only the matrix "table" is read, not "cube" of shape (4, 2, 5); see `stack`'
    ]
    with pytest.raises(ValueError, match=r"has shape \(4, 2, 5\)"):
        read(name, key="cube")


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 2)]
)
def test_a_column_of_lists_is_that_many_features(kind):
    data = read(
        parquet(id=["p", "q", "r"], v=pa.array(VALUES.tolist(), kind), tokens=[[1], [1, 2], [1, 2, 3]])
    )
    assert_array_equal(data.values, np.float32(VALUES), strict=True)
    assert (data.features, data.is_list_column) == (["v[1]", "v[2]"], True)
    assert list(data.excluded_columns) == ["id", "tokens"]


def test_lists_and_plain_columns_are_chosen_alike():
    name = parquet(year=[7, 8, 9], v=VALUES.tolist())
    assert_array_equal(read(name).values, np.c_[VALUES, [7, 8, 9]])
    assert read(name, exclude=("v",)).features == ["year"]
    assert read(name, columns=("v",)).is_list_column


def test_a_list_stands_for_a_models_columns_by_position():
    data = read(parquet(scores=VALUES.tolist()), ExpectedSchema("the model", ["PC1", "PC2"]))
    assert_array_equal(data.values, VALUES)
    assert not data.has_feature_names


def test_a_null_list_is_missing_and_a_short_one_is_an_error():
    assert_array_equal(read(parquet(v=[[1, None], None, [3, 4]])).values, [[1, np.nan], [np.nan] * 2, [3, 4]])
    with pytest.raises(ValueError, match='row 2, column "v" has 1 number, and the first rows have 2'):
        read(parquet(v=[[1, 2], [5], [3, 4]]))


def test_float16_is_widened_to_float32():
    half = np.float16(VALUES)
    data = read(parquet(v=pa.FixedSizeListArray.from_arrays(half.ravel(), 2), a=half[:, 0]))
    assert_array_equal(data.values, np.float32(half[:, [0, 1, 0]]), strict=True)


def test_too_many_columns_are_refused():
    Path("t.csv").write_text("1," * sizes.MAX_TABLE_COLUMNS + "1\n")
    with pytest.raises(ValueError, match="1,000,001 columns, and the limit is 1,000,000"):
        read("t.csv")


def test_an_endless_line_in_a_small_gzip_file_is_refused():
    Path("t.csv.gz").write_bytes(gzip.compress(b"1" * 2**20) * 100)
    with pytest.raises(ValueError, match="line 1: a line may be at most 64 MiB"):
        read("t.csv.gz")


def test_an_array_that_unpacks_past_the_memory_is_refused():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 10)}
    with zipfile.ZipFile("t.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match=r"unpacking t\.npz would need 80,000 GB"):
        read("t.npz")


@pytest.mark.parametrize("choice", ["key", "sheet", "encoding", "delimiter", "patch"])
def test_an_option_for_another_format_is_refused(choice):
    np.save("t.npy", VALUES)
    with pytest.raises(ValueError, match=f"`{choice}` is for"):
        read("t.npy", **{choice: "a"})


def undated_workbook(name):
    """The same bytes on every run."""
    with zipfile.ZipFile(workbook(io.BytesIO(), Data=ROWS)) as dated, zipfile.ZipFile(name, "w") as archive:
        for member in dated.namelist():
            if member != "docProps/core.xml":
                archive.writestr(zipfile.ZipInfo(member), dated.read(member), zipfile.ZIP_DEFLATED)


SAVERS = {
    "t.npy": lambda name: np.save(name, VALUES),
    "t.npz": lambda name: np.savez_compressed(name, X=VALUES, y=[1, 2, 3]),
    "sparse.npz": lambda name: sparse.save_npz(name, sparse.csr_array(VALUES)),
    "t.fvecs": lambda name: Path(name).write_bytes(
        (np.int32(2).tobytes() + np.float32([1, 2]).tobytes()) * 3
    ),
    "t.parquet": lambda name: parquet(name, id=["p", "q", "r"], a=[1, 2, 3], v=VALUES.tolist()),
    "t.xlsx": undated_workbook,
    "t.mat": lambda name: savemat(name, {"X": VALUES}, do_compression=True),
    "t.mtx": lambda name: mmwrite(name, sparse.coo_array(VALUES)),
    "t.csv.gz": lambda name: Path(name).write_bytes(gzip.compress(b"a,b\n1,2\n4,3\n", mtime=0)),
}


@pytest.mark.parametrize("name", SAVERS)
@settings(max_examples=100)
@given(offset=st.integers(0, 10**6), flip=st.integers(0, 255))
def test_a_changed_byte_or_a_cut_gives_a_table_or_a_message_about_the_file(
    tmp_path_factory, name, offset, flip
):
    path = tmp_path_factory.mktemp("changed") / name
    SAVERS[name](str(path))
    content = bytearray(path.read_bytes())
    content[offset % len(content)] ^= flip
    path.write_bytes(content if flip % 8 else content[: offset % len(content)])
    try:
        data = read(path)
        outcome = data.locate_cell(data.n_rows - 1, data.features[-1])
    except ValueError as error:
        outcome = str(error)
    assert str(path) in outcome


def test_pandas_index_in_parquet_is_row_names():
    pd.DataFrame(VALUES, pd.Index([70, 20, 90], name="barcode"), ["a", "b"]).to_parquet("t.parquet")
    assert (read("t.parquet").features, read("t.parquet").id_column) == (["a", "b"], "barcode")
    assert read("t.parquet", columns=("barcode", "a")).features == ["barcode", "a"]


def test_hive_partitions_are_metadata():
    frame = pd.DataFrame(VALUES, columns=["a", "b"]).assign(year=[9, 10, 11], site=["a/b c", "north", None])
    frame.to_parquet("parts", partition_cols=["year", "site"])
    Path("parts/_SUCCESS").touch()
    data = read("parts", label="site")
    assert_array_equal(data.values, VALUES)
    assert data.get_column_values("site") == ["a/b c", "north", None]
    assert data.locate_row(1).startswith("year=10/site=north/")
    assert_array_equal(read("parts", where=("year=10",)).values, VALUES[1:2])
    parquet("parts/year=10/site=north/z.parquet", a=[1.0], c=[2.0])
    with pytest.raises(ValueError, match='differ in the columns "b" and "c"'):
        read("parts")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.rds", b"", "an R data file, which is not supported"),
        ("t.jdx", b"1 2 3\n4 5 6\n", "a JCAMP-DX spectrum"),
        ("t.data", b"ARROW1\0\0", "but an Arrow or Feather file"),
        ("t", gzip.compress(b"RDX3\nX\n\0\0"), "but an R data file"),
    ],
)
def test_unsupported_format_is_named(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(name)
