import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from eigenspace import PCA, Whitening
from eigenspace.core.decomposition import ROUTES
from eigenspace.estimators import inputs
from tests.reference import assert_close, with_spreads

X = with_spreads(40, [3, 2, 1]) + 5
NAMES = ["mass", "speed", "depth"]
FRAME = pd.DataFrame(X, columns=NAMES)
every_library = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])


def with_cell(value, dtype=float):
    data = X.astype(dtype)
    data[12, 1] = value
    return data


@every_library
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_tables_of_mixed_types_equal_their_numbers(monkeypatch, table, in_place, route):
    monkeypatch.setattr(inputs, "IN_PLACE_ROWS", 1 if in_place else 100)
    columns = {"a": X[:, 0], "b": (10 * X[:, 1]).astype(np.int16), "c": X[:, 2] > 5}
    data, array = table(columns), np.column_stack(list(columns.values()))
    model = PCA(2, svd_solver=route).fit(data)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_close(model.transform(data), PCA(2).fit_transform(array))
    assert_close(model.reconstruction_error(data), PCA(2).fit(array).reconstruction_error(array))


def test_the_rank_follows_the_precision_of_each_column():
    assert PCA().fit(FRAME.assign(copy=FRAME["mass"].astype(np.float32))).n_components_ == 3


@every_library
def test_an_empty_cell_is_named_by_its_column(table):
    with pytest.raises(ValueError, match=r'column "b" has a missing value \(NaN\) in row 1'):
        PCA().fit(table({"a": [1.0, 2.0, 4.0], "b": [1, None, 3]}))


@pytest.mark.parametrize("dtype", ["Float32", "float32[pyarrow]"])
def test_a_frame_of_one_nullable_type_keeps_its_precision_and_names_its_holes(dtype):
    frame = FRAME.astype(dtype)
    assert PCA().fit(frame).components_.dtype == np.float32
    frame.loc[3, "speed"] = pd.NA
    with pytest.raises(ValueError, match=r'"speed" has a missing value \(NaN\) in row 3'):
        PCA().fit(frame)


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean", object])
def test_nullable_pandas_columns_are_numbers(dtype):
    frame = pd.DataFrame({"a": [1.0, 2.0, 4.0], "b": pd.array([1, 0, 1], dtype=dtype)})
    assert_close(PCA().fit(frame).mean_, [7 / 3, 2 / 3])
    frame.loc[2, "b"] = pd.NA
    with pytest.raises(ValueError, match=r'"b" has a missing value \(NaN\) in row 2'):
        PCA().fit(frame)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "has a missing value"), (-np.inf, "is infinite")])
def test_nan_and_infinity_are_found_wherever_they_are_passed(route, form, value, cause):
    model, bad = PCA(svd_solver=route).fit(X), form(with_cell(value))
    for call in (
        model.transform,
        model.inverse_transform,
        model.reconstruction_error,
        model.fit,
        PCA().partial_fit,
    ):
        with pytest.raises(ValueError, match=f"column 1 (of the table of scores )?{cause}.* row 12"):
            call(bad)


@pytest.mark.usefixtures("_threads_on_small_data")
def test_a_nan_deep_in_a_constant_column_without_weight_is_found():
    data = np.column_stack([np.arange(30_000.0), np.zeros(30_000)])
    model = PCA(1).fit(data)
    data[29_001, 1] = np.nan
    with pytest.raises(ValueError, match=r"column 1 .* row 29001"):
        PCA().fit(data, sample_weight=np.arange(30_000) != 29_001)
    with pytest.raises(ValueError, match=r"column 1 .* row 29001"):
        model.transform(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ma.masked_equal(with_cell(-9999), -9999), "column 1 has a missing value"),
        (with_cell("n/a", object), "column 1 holds 'n/a', which is not a number, in row 12"),
        (pd.DataFrame(with_cell("n/a", object), columns=NAMES), "column \"speed\" holds 'n/a'.* row 12"),
        (FRAME.assign(day=pd.Timestamp("2020-01-01")), 'column "day" holds dates'),
        (X[:0], "no rows"),
        (X[:1], "1 sample"),
        (X[0], "Reshape"),
        (np.ones((3, 4, 5)), r"shape \(3, 4, 5\)"),
        ([[1, 2], [3]], "same length"),
        (np.full((5, 2), 0.1), "every column is constant"),
    ],
)
@pytest.mark.parametrize("kind", [PCA, Whitening])
def test_bad_data_is_named(kind, data, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(data)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.full(40, 1 / 40), "ddof=0"),
        (np.full(40, 1 / 40, np.float32), "ddof=0"),
        (np.arange(40) - 1, "-1 in row 0"),
        (with_cell(np.nan)[:, 1], "nan in row 12"),
        (np.ones(39), "40 rows"),
        (np.zeros(40), "every weight is zero"),
        (["a"] * 40, "real numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    "options",
    [
        *({"n_components": value} for value in (4, 0, -1, 1.0, 2.5, True, "all")),
        {"svd_solver": "fast"},
        {"scale": "no"},
        {"ddof": -1},
        {"tol": np.nan},
        {"random_state": 0.5},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}"):
        PCA(**options).fit(X)


def test_other_columns_are_refused():
    model = PCA(2).fit(FRAME)
    with pytest.raises(ValueError, match='another order, with "depth" in place of "mass"'):
        model.transform(FRAME[NAMES[::-1]])
    with pytest.raises(ValueError, match='missing: "speed"; not seen in fit: "price"'):
        model.transform(FRAME.rename(columns={"speed": "price"}))
    with pytest.raises(ValueError, match="X has 2 features, but PCA is expecting 3"):
        model.transform(X[:, :2])
    with pytest.raises(ValueError, match="scores have 3 columns"):
        model.inverse_transform(X)
    with pytest.warns(UserWarning, match="fitted with feature names"):
        model.transform(X)


def test_wavelengths_are_column_names_too():
    spectra = pd.DataFrame(X, columns=[900, 902, 904])
    with pytest.raises(ValueError, match="another order"):
        PCA().fit(spectra).transform(spectra[[904, 902, 900]])


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = PCA(2).fit(FRAME)
    scores = model.transform(FRAME)
    with pytest.raises(ValueError, match="missing value"):
        model.fit(with_cell(np.nan)[:, :2])
    assert_close(model.transform(FRAME), scores, 0)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_inputs_are_never_written_to(route, order, dtype):
    data, weights = np.array(X, dtype, order=order), np.arange(40.0)
    data.flags.writeable = weights.flags.writeable = False
    model = PCA(scale=True, whiten=True, svd_solver=route)
    scores = model.fit_transform(data, sample_weight=weights)
    scores.flags.writeable = False
    assert_close(model.inverse_transform(scores), X, 1e-5)
