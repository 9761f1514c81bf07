import gzip
import io
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from eigenspace import PCA, Whitening
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import ExpectedSchema
from eigenspace.io.sources import STANDARD_STREAM
from eigenspace.io.stream import read_dataset

CLEAN = "id,Länge,width,kind\n007,1.5,20,oak\n008,2.25,-3,elm\n009,4,7.5,oak\n010,0.5,1,ash\n"
VALUES = [[1.5, 20], [2.25, -3], [4, 7.5], [0.5, 1]]


@pytest.fixture
def read(tmp_path):
    def read(*contents, weights=None, expected=None, **options):
        paths = [tmp_path / f"{letter}.csv" for letter in "abc"[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(paths, ReadOptions(**options), weights=weights, expected=expected)

    return read


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": "".join("{:>4} {:>7} {:>7}  {}\n".format(*line.split(",")) for line in CLEAN.splitlines()),
    "aligned, with decimal commas": CLEAN.replace(",", "   ").replace(".", ","),
    "aligned, with spaces in text": CLEAN.replace(",", "   ").replace("oak", "red oak"),
    "spaces and quotes": CLEAN.replace(",", " ").replace("oak", '"red oak"').removeprefix("id "),
    "header as a comment": "# " + CLEAN.replace(",", " "),
    "aligned, under a title": "Trees of Kew\n\n" + CLEAN.replace(",", "  "),
    "inch marks": CLEAN.replace("elm", '5" elm'),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in CLEAN.splitlines()
    ),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Trees of the park\n\n" + CLEAN,
    "title in a spreadsheet": "Trees,,,\nExported,2024,,\n,,,\n" + CLEAN,
    "title on two lines": '"Trees\nof the park",,,\n' + CLEAN,
    "empty rows": CLEAN.replace("elm\n", "elm\n\n,,,\n   \n") + ",,,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("kind", "kind,"),
    "separator after the rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "row names as R writes them": CLEAN.removeprefix("id,"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "typographic digits": CLEAN.replace("-3", "\N{MINUS SIGN}\N{FULLWIDTH DIGIT THREE}"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_clean_table(read, form):
    data = read(SAVED_FORMS[form])
    assert_array_equal(data.values, VALUES)
    assert data.features == ["Länge", "width"]
    assert data.get_column_values(data.id_column) == ["007", "008", "009", "010"]
    assert data.excluded_columns["kind"] == "text"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.csv is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b", "no rows of data"),
        ("a,b\nx,y\n", r'no columns of numbers.*"a" \(text\)'),
        ("a:b\n1:2\n3:4\n", "pass `delimiter`"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "line 3: 2 fields where the table has 3; where spaces"),
        (CLEAN.replace("-3", "about 3"), 'line 3, column "width": "about 3" is not a number'),
        (CLEAN.replace("20", "#DIV/0!"), 'line 2, column "width"'),
        ("Title\n\n" + CLEAN.replace("elm", '"e\nlm"\n').replace("7.5", "x"), 'line 8, column "width"'),
        ("a,b\n1,(2)\n2,(3)\n", r'"\(2\)" is not a number'),
        (CLEAN.replace("elm", "elm,tall"), "line 3: 5 fields where the table has 4"),
        (CLEAN.replace("elm", '"elm'), "line 3: a quote is opened and never closed"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (CLEAN.encode("utf-16-le"), "if it is UTF-16"),
        (b"PK\x03\x04rest", "not delimited text but a zip archive"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("µm,°C", "cp1252"),
        ("€,£", "cp1252"),
        ("€,£", "utf-8"),
        ("Δt,σ", "utf-8"),
        ("長,幅", "utf-8"),
        ("身長,体重", "cp932"),
        ("がく片の長さ,幅", "cp932"),
        ("año,Größe", "cp1252"),
        ("温度,湿度", "gbk"),
        ("叶片长度,含水量", "gbk"),
    ],
)
def test_names_of_a_few_symbols_are_decoded(read, header, encoding):
    assert read(f"{header}\n1.5,2\n3,1\n".encode(encoding)).features == header.split(",")


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_file_with_one_possible_separator_needs_no_detector(read, monkeypatch, separator):
    monkeypatch.setitem(sys.modules, "clevercsv", None)
    content = "Trees of Kew\n" + CLEAN.replace("width", "crown width").replace(",", separator)
    assert_array_equal(read(content).values, VALUES)


def test_decimal_commas_between_spaces_are_not_separators(read):
    content = "        a      b\nPeru  11,43  29,35\nChad   0,60   2,5\nMali   1,25   3,75\n"
    assert_array_equal(read(content).values, [[11.43, 29.35], [0.6, 2.5], [1.25, 3.75]])


def test_an_encoding_that_cannot_be_told_can_be_named(read):
    content = "długość,šířka\n1.5,2\n3,1\n".encode("cp1250")
    assert "`encoding`" in read(content).warnings[0]
    assert read(content, encoding="cp1250").features == ["długość", "šířka"]
    with pytest.raises(ValueError, match="line 1: the text is not ascii"):
        read(content, encoding="ascii")
    with pytest.raises(ValueError, match="`encoding` takes a name"):
        read(content, encoding="polish")


def test_the_error_for_a_missing_value_counts_them_all_and_names_the_options(read):
    data = read(CLEAN.replace("-3", "").replace("4,7.5", "NA,NA"))
    counts = r'line 3, column "width".*one of 3 missing cells.*`missing="drop"` to leave out 2 rows'
    with pytest.raises(ValueError, match=counts + ', or `missing="impute"`'), data.add_cell_location():
        PCA().fit(data.values)
    with pytest.raises(ValueError, match=counts + "$"), data.add_cell_location():
        Whitening().fit(data.values)


def test_imputing_allows_missing_values_in_the_features_but_none_in_the_weights(read):
    content = CLEAN.replace("2.25", "NA")
    assert np.isnan(read(content, missing="impute").values[1, 0])
    with pytest.raises(ValueError, match='line 3, column "Länge" has no value'):
        read(content, missing="impute", weights="Länge")


def test_trouble_far_below_the_head_of_a_large_file_is_found(read):
    rows = b"a,b,c\n" + b"1.25,2.5,some words to fill the line and the file\n" * 350_000
    assert read(rows).values.shape == (350_000, 2)
    with pytest.raises(ValueError, match='line 350002, column "b": "x"'):
        read(rows + b"1,x,y\n")
    assert read(rows + b"\n1,NA,y\n").locate_row(350_000) == "line 350003"
    with pytest.raises(ValueError, match="line 350002: the text is not utf-8"):
        read(rows + b"1,2,caf\xe9\n")


def test_a_file_with_far_more_rows_than_its_head_suggests_is_read_whole(read):
    long_rows = b"0,1,%s\n" % (b"x" * 1000) * 3000
    data = read(b"a,b,c\n" + long_rows + b"".join(b"%d,2,y\n" % row for row in range(400_000)))
    assert_array_equal(data.values[:, 0], [0] * 3000 + list(range(400_000)))
    assert_array_equal(data.values[:, 1], [1] * 3000 + [2] * 400_000)


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", "#N/A", "-", "?", " "])
def test_missing_values_can_be_dropped(read, spelling):
    content = CLEAN.replace("-3", spelling)
    assert np.isnan(read(content).values[1, 1])
    data = read(content, missing="drop")
    assert_array_equal(data.values, np.delete(VALUES, 1, axis=0))
    assert data.get_column_values("id") == ["007", "009", "010"]
    assert data.locate_cell(1, data.features[0]).endswith('line 4, column "Länge"')


def test_columns_that_are_not_data_are_set_aside_with_a_reason(read):
    data = read("x,day,blank,INDEX,note\n1,2024-01-31,,5,a\n2,1.2.2024,,6,7\n3,03/02/2024,,7,b\n")
    assert data.excluded_columns == {
        "INDEX": "row names",
        "day": "dates",
        "blank": "empty",
        "note": "mostly text",
    }


def test_repeated_names_are_told_apart(read):
    data = read("x,x,x.2,x\n1,2,3,4\n5,6,7,9\n")
    assert data.features == ["x", "x.3", "x.2", "x.4"]
    assert "repeated" in data.warnings[0]


def test_columns_take_their_roles(read):
    content = "n,a,b,c,w,g,z\np,1,2,3,2,1,01\nq,4,5,7,1,2,02\n"
    data = read(content, id="n", label="g", keep=("z",), exclude=("b",), weights="w")
    assert data.features == ["a", "c"]
    assert_array_equal(data.weights, [2, 1])
    assert {name: data.get_column_values(name) for name in data.passthrough_columns} == {
        "n": ["p", "q"],
        "g": [1, 2],
        "z": ["01", "02"],
    }


def test_a_column_asked_for_by_name_is_never_passed_over(read):
    assert read(CLEAN, columns=("id", "width")).features == ["id", "width"]
    with pytest.raises(ValueError, match='"oak" is not a number'):
        read(CLEAN, columns=("width,kind",))


def test_a_bad_weight_is_named(read):
    with pytest.raises(ValueError, match='line 3, column "width" is -3'):
        read(CLEAN, weights="width")


def test_transposing_makes_row_names_the_variables(read):
    data = read(CLEAN, transpose=True, exclude=("009",))
    assert_array_equal(data.values, np.transpose(VALUES)[:, [0, 1, 3]])
    assert data.features == ["007", "008", "010"]
    assert data.get_column_values(data.id_column) == ["Länge", "width"]


def test_several_files_are_matched_by_name(read):
    data = read(CLEAN, "width,id,Länge\n8,x,9\n")
    assert_array_equal(data.values, [*VALUES, [9, 8]])
    assert data.get_column_values("id")[-2:] == ["010", "x"]
    assert data.locate_cell(4, data.features[1]).endswith('b.csv, line 2, column "width"')
    with pytest.raises(ValueError, match=r'b\.csv has no column "Länge"'):
        read(CLEAN, "width,depth\n8,9\n")


def test_a_file_without_names_is_matched_by_position(read):
    expected = ExpectedSchema("the model", ["b", "a"])
    assert_array_equal(read("1,2\n4,3\n", expected=expected).values, [[1, 2], [4, 3]])
    with pytest.raises(ValueError, match="3 columns of numbers, not the 2 needed"):
        read("1,2,9\n4,3,1\n", expected=expected)


def test_columns_picked_from_a_file_without_names_are_found_again(read):
    first = read("1,2,9\n4,3,1\n", exclude=("x2",))
    again = read("5,7,6\n", expected=ExpectedSchema("the model", first.features, first.has_feature_names))
    assert_array_equal(again.values, [[5, 6]])


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_array_equal(read_dataset([STANDARD_STREAM], ReadOptions()).values, VALUES)


def test_parquet_keeps_its_types(tmp_path):
    columns = {"a": np.float32([1, 2]), "zip": ["01", "02"], "b": pa.array([None, 4], pa.float32())}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    data = read_dataset([tmp_path / "t.parquet"], ReadOptions())
    assert_array_equal(data.values, np.float32([[1, np.nan], [2, 4]]), strict=True)
    assert data.excluded_columns == {"zip": "text"}


def test_npy_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "t.npy", np.float32(VALUES))
    values = read_dataset([tmp_path / "t.npy"], ReadOptions()).values
    assert isinstance(values, np.memmap)
    assert_array_equal(values, np.float32(VALUES), strict=True)


def test_npz_gives_its_matrix_and_its_labels(tmp_path):
    path = tmp_path / "t.npz"
    np.savez(path, X=VALUES, y=[0, 1, 0, 2])
    data = read_dataset([path], ReadOptions(label="y"))
    assert_array_equal(data.values, VALUES)
    assert data.get_column_values("y") == [0, 1, 0, 2]
    np.savez(path, train=VALUES, test=np.eye(2))
    assert_array_equal(read_dataset([path], ReadOptions(key="test")).values, np.eye(2))
    with pytest.raises(ValueError, match='`key` from "train" and "test"'):
        read_dataset([path], ReadOptions())


def test_sparse_files_stay_sparse(tmp_path):
    sparse.save_npz(tmp_path / "t.npz", sparse.coo_array([[1, 0], [np.nan, 2], [0, 3]]))
    values = read_dataset([tmp_path / "t.npz"] * 2, ReadOptions(missing="drop")).values
    assert_array_equal(values.toarray(), [[1, 0], [0, 3]] * 2)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "pickled"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.array([["a"]]), "not an array of numbers"),
    ],
)
@pytest.mark.parametrize(("name", "save"), [("t.npy", np.save), ("t.npz", np.savez)])
def test_arrays_that_are_not_tables_are_refused(tmp_path, array, message, name, save):
    save(tmp_path / name, array)
    with pytest.raises(ValueError, match=message):
        read_dataset([tmp_path / name], ReadOptions())


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.npy", "damaged"), ("t.npz", "damaged"), ("t.parquet", "as Parquet"), ("t.XLSX", "a spreadsheet")],
)
def test_damaged_and_foreign_files_are_refused(tmp_path, name, message):
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_dataset([tmp_path / name], ReadOptions())


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 3), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp932"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_numbers_come_back_exactly_in_any_dialect(tmp_path_factory, rows, marks, encoding, line_end):
    separator, decimal = marks
    lines = [["a", "b", "c"], *([f"{x:.17e}".replace(".", decimal) for x in row] for row in rows)]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(line_end.join(map(separator.join, lines)).encode(encoding))
    assert_array_equal(read_dataset([path], ReadOptions(na_values=("none",))).values, rows)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.binary(max_size=40) | st.text("01.,;\t\"'\n\r ae-\0", max_size=40).map(str.encode), st.booleans())
def test_any_bytes_give_a_table_or_a_message_about_the_file(tmp_path_factory, content, transpose):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        data = read_dataset([path], ReadOptions(transpose=transpose))
        outcome = data.locate_cell(data.n_rows - 1, data.features[-1])
    except ValueError as error:
        outcome = str(error)
    assert outcome.startswith(str(path))
