"""The Krylov solver finds every leading component, whatever a sample of the rows or a residual shows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from eigenspace import PCA, KernelPCA
from eigenspace.core import limits
from eigenspace.core.routes import sampled

ACCURACY = {np.float32: 1e-3, np.float64: 1e-6}
ROW_COUNT, COLUMN_COUNT = 40_000, 48


def make_rows(rng):
    """Variances of 25, 16 and 9 above unit noise, in rows of such varied size that totals are noisy."""
    X = rng.standard_normal((ROW_COUNT, COLUMN_COUNT)) * np.r_[5, 4, 3, np.ones(COLUMN_COUNT - 3)]
    return X * np.exp(0.5 * rng.standard_normal((ROW_COUNT, 1)) - 0.25)


def compute_variances(X):
    return np.linalg.eigvalsh(np.cov(X.T, dtype=float))[::-1]


@settings(max_examples=40)
@given(
    st.integers(0, 9999),
    st.sampled_from([1, 2, 10]),
    st.sampled_from([1, 8, COLUMN_COUNT - 3]),
    st.sampled_from([1.003, 1.05, 1.5, 4]),
    st.booleans(),
    st.sampled_from(list(ACCURACY)),
)
def test_a_direction_in_a_few_rows_is_found(seed, rare_count, width, ratio, is_isolated, dtype):
    rng = np.random.default_rng(seed)
    X, rare_rows = make_rows(rng), rng.choice(ROW_COUNT, rare_count, replace=False)
    direction = np.r_[np.zeros(COLUMN_COUNT - width), rng.choice([-1, 1], width)] / np.sqrt(width)
    if is_isolated:
        X -= np.outer(X @ direction, direction)
    X[rare_rows] = direction * np.sqrt(ratio * compute_variances(X)[2] * ROW_COUNT / rare_count)
    X = X.astype(dtype)
    actual = PCA(3, svd_solver="krylov", random_state=seed).fit(X).explained_variance_
    assert_allclose(actual, compute_variances(X)[:3], rtol=ACCURACY[dtype])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_the_sample_is_accepted_for_ordinary_rows(dtype, monkeypatch):
    results, solve = [], sampled.eigenpairs
    monkeypatch.setattr(sampled, "eigenpairs", lambda *args: results.append(solve(*args)) or results[-1])
    X = make_rows(np.random.default_rng(0))
    rotated = X * np.exp(1j * np.arange(COLUMN_COUNT)) if dtype is np.complex128 else X.astype(dtype)
    assert_allclose(
        PCA(3, svd_solver="krylov").fit(rotated).explained_variance_, compute_variances(X)[:3], 1e-5
    )
    assert len(results) == 1


def make_near_ties(tied_count, gap, order=600):
    return np.r_[1, np.full(tied_count, 1 - gap), 0.3 / np.arange(1, order - tied_count)]


@given(
    st.integers(0, 999),
    st.sampled_from([2, 4, 9, 30, 599]),
    st.sampled_from([3, 10, 100]),
    st.sampled_from([1, 3, 12]),
    st.sampled_from(list(ACCURACY)),
)
def test_an_eigenvalue_just_above_a_cluster_keeps_the_promised_accuracy(seed, tied_count, gap, count, dtype):
    variances = make_near_ties(tied_count, gap * ACCURACY[dtype])
    diagonal = sparse.diags_array(np.sqrt(variances * len(variances)).astype(dtype))
    model = PCA(count, ddof=0, svd_solver="krylov", random_state=seed).fit(
        sparse.vstack([diagonal, -diagonal])
    )
    assert_allclose(model.explained_variance_, variances[:count], rtol=ACCURACY[dtype])


def test_kernel_eigenvalues_just_above_a_cluster_keep_the_promised_accuracy():
    values = make_near_ties(30, 1e-5)
    model = KernelPCA(3, kernel="precomputed", center=False, eigen_solver="krylov").fit(np.diag(values))
    assert_allclose(model.eigenvalues_, values[:3], rtol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_most_components_of_a_large_sparse_matrix_are_refused(solver):
    with pytest.raises(ValueError, match=rf"15,000 components.*{limits.LARGEST_WHOLE_SPECTRUM:,}"):
        PCA(15_000, svd_solver=solver).fit(sparse.eye_array(20_000, format="csr"))
