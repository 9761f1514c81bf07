"""The tuned forms for NumPy arrays and sparse matrices give what the plain ones do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenspace import PCA
from eigenspace.core.backend import as_matrix, dense, in_cache
from tests.reference import assert_close, plain_pca, with_spreads

X = with_spreads(1500, [5, 3, 2, 1, 1e-6], 8) + 50


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from("CF"))
def test_narrow_rows_in_pairs_give_the_plain_product(n, p, order):
    values = np.asarray(np.random.default_rng(n).normal(size=(n, p)), order=order)
    assert_close(as_matrix(values).scatter(), np.einsum("ij,ik", values, values))


def test_numpy_keeps_the_buffer_size_that_it_had():
    before = np.getbufsize()
    PCA(2).fit(np.asfortranarray(np.random.default_rng(0).normal(100, 1, (5000, 30))))
    assert np.getbufsize() == before


def test_symmetric_products_in_panels_equal_the_whole(monkeypatch):
    monkeypatch.setattr(dense, "PANEL", 3)
    block = X[:20] + 1j * X[20:40]
    assert_close(dense.self_product(block), block.conj().T @ block, 1e-14)


@pytest.mark.parametrize("width", [2, 7])
def test_products_on_slabs_equal_the_plain_ones(monkeypatch, width):
    monkeypatch.setattr(dense, "has_small_kernels", lambda: True)
    rng = np.random.default_rng(0)
    block, right, left = rng.normal(size=(96, 20)), rng.normal(size=(20, width)), rng.normal(size=(width, 96))
    assert_close(dense.NumpyMatrix(block).times(right), block @ right, 1e-14)
    assert_close(dense.NumpyMatrix(block).combine(left), left @ block, 1e-14)


@given(st.integers(1024, 5000), st.integers(9, 200), st.sampled_from(["C", "F"]), st.integers(0, 3))
def test_a_covariance_from_strips_equals_the_plain_one(n, p, order, spare):
    block = np.array(np.random.default_rng(n).normal(size=(n, p + spare)), order=order)[:, :p]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_cache, "has_small_kernels", lambda: True)
        found = dense.NumpyMatrix(block).scatter()
    assert_close(found, block.T @ block, 1e-14)
    assert (found == found.T).all()


@given(st.integers(520, 900), st.integers(400, 3000), st.integers(2, 32), st.booleans(), st.booleans())
def test_products_in_bands_equal_the_plain_ones(n, p, width, is_single, is_weighted):
    rng, dtype = np.random.default_rng(p), np.float32 if is_single else np.float64
    shapes = (n, p), (p, width), (n, width) if is_weighted else width
    block, operand, level = (rng.standard_normal(shape, dtype) for shape in shapes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_cache, "has_small_kernels", lambda: True)
        assert in_cache.band_rows(block, width)
        scores, image = dense.NumpyMatrix(block).there_and_back(operand, level)
    expected = block.astype(float) @ operand - level
    assert_close(scores, expected, 50 * np.finfo(dtype).eps)
    assert_close(image, expected.T @ block, 50 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "view",
    [
        X[::-2, ::2],
        X.astype(">f8"),
        X.astype(np.longdouble),
        X > 50,
        (4 * X).astype(np.uint8),
        X.astype(np.float16),
    ],
    ids=["strided", "big-endian", "long double", "bool", "uint8", "float16"],
)
def test_any_layout_and_type_of_numpy_array_is_read_rightly(view):
    model = PCA(3).fit(view)
    assert model.transform(view).dtype == (np.float32 if view.dtype == np.float16 else np.float64)
    np.testing.assert_allclose(model.explained_variance_, plain_pca(view)[0][:3], rtol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array])
def test_every_sparse_format_is_centred(form):
    counts = np.random.default_rng(0).poisson(0.02, size=(300, 50))
    assert_close(PCA(4).fit_transform(form(counts)), PCA(4).fit_transform(counts))


def test_repeated_sparse_entries_add_up_and_stay_as_they_were():
    repeated = sparse.csr_array(([1.0, 2, 5, 1, 1], [0, 0, 1, 1, 0], [0, 2, 3, 5]), shape=(3, 2))
    assert_close(PCA(svd_solver="krylov").fit(repeated).explained_variance_, plain_pca(repeated.toarray())[0])
    assert repeated.nnz == 5
