from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenspace.core.backend import as_matrix
from eigenspace.core.measure import measure
from eigenspace.core.moments import Moments
from eigenspace.core.rows import Rows
from tests.reference import assert_close, centered


def scatter_of(X):
    return centered(X).T @ centered(X)


@given(
    st.integers(0, 999), st.lists(st.integers(1, 40), min_size=2, max_size=6), st.sampled_from([0, 5, 1e12])
)
def test_merged_blocks_give_the_moments_of_all_the_rows(seed, lengths, offset):
    rng = np.random.default_rng(seed)
    blocks = [rng.normal(offset + i, size=(n, 3)) for i, n in enumerate(lengths)]
    merged = reduce(Moments.merge, (measure(Rows(as_matrix(block))) for block in blocks))
    assert merged.count == merged.weight == sum(lengths)
    assert_close(merged.means[0], np.vstack(blocks).mean(axis=0), 1e-13)
    assert_close(merged.scatter, scatter_of(np.vstack(blocks)), 1e-12)


@pytest.mark.usefixtures("_threads_on_small_data")
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("apart", [1, 1e9])
def test_groups_keep_their_own_means_and_pool_their_scatter(form, apart):
    rng = np.random.default_rng(0)
    keys, weights = np.sort(rng.integers(4, size=3000)), rng.integers(3, size=3000)
    X = rng.normal(size=(3000, 5)) + apart * rng.normal(size=(4, 5))[keys]
    moments = measure(Rows(as_matrix(form(X)), weights=weights.astype(float), keys=keys, n_groups=5))
    groups = [np.repeat(X, weights * (keys == key), axis=0) for key in range(4)]
    assert_close(moments.weights, [*map(len, groups), 0])
    assert_close(moments.means[:4], [group.mean(axis=0) for group in groups], 1e-13)
    assert_close(moments.scatter, sum(map(scatter_of, groups)), 1e-11)
    assert_close(moments.pooled().scatter, scatter_of(np.vstack(groups)), 1e-11)


def test_rows_without_weight_do_not_pull_the_shift_away():
    X = np.random.default_rng(0).normal(size=(5000, 3)).astype(np.float32)
    X[:4500] += 1e6
    moments = measure(Rows(as_matrix(X), weights=(np.arange(5000) >= 4500).astype(float)))
    assert_close(moments.scatter, scatter_of(X[4500:]), 1e-5)


def test_a_block_of_zeros_does_not_drown_tiny_values():
    X = np.vstack([np.zeros((5, 2)), np.random.default_rng(0).normal(size=(9, 2))])
    first, second = (measure(Rows(as_matrix(block * 1e-200))) for block in (X[:5], X[5:]))
    merged = first.merge(second)
    assert_close(merged.scatter * np.outer(merged.unit * 1e200, merged.unit * 1e200), scatter_of(X))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
@pytest.mark.parametrize("n_groups", [1, 3])
def test_bytes_lose_no_digit_in_single_precision_products(dtype, n_groups):
    rng, n = np.random.default_rng(0), 5000
    X = rng.integers(256, size=(n, 60)).astype(np.uint8)
    # The largest products there are, and columns that hardly vary.
    X[:, :4] = 0, 255, 128, 127
    X[7, :4] += 1
    X, keys = X > 127 if dtype is bool else X.view(dtype), np.arange(n) % n_groups
    moments = measure(Rows(as_matrix(X), keys=keys if n_groups > 1 else None, n_groups=n_groups))
    groups = [X[keys == key].astype(float) for key in range(n_groups)]
    np.testing.assert_allclose(moments.diagonal, sum(map(scatter_of, groups)).diagonal(), rtol=1e-12)
    assert_close(moments.scatter, sum(map(scatter_of, groups)), 1e-13)
    assert_close(moments.means, [group.mean(axis=0) for group in groups], 1e-14)
