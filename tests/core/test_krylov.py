import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenspace.core.eigen import eigenpairs, principal_axes
from eigenspace.core.errors import HandOverError
from eigenspace.core.krylov import Operator, Search, leading_eigenpairs
from tests.reference import assert_close, orthogonal


def solve(values, count, block=4, budget=5000):
    turn = orthogonal(len(values))
    matrix = turn * values @ turn.T
    search = Search(1e-8, block, budget, np.random.default_rng(0))
    operator = Operator(lambda vectors: vectors @ matrix, len(values))
    return matrix, *leading_eigenpairs(operator, count, search)[:2]


@given(st.lists(st.integers(-5, 30), min_size=1, max_size=90), st.integers(1, 12), st.integers(2, 6))
def test_residuals_meet_the_tolerance_with_ties_zeros_and_negative_values(values, count, block):
    count = min(count, len(values))
    matrix, found, vectors = solve(np.array(values, float), count, block)
    assert_close(found + 31, np.sort(values)[::-1][:count] + 31, 1e-9)
    assert_close(vectors @ vectors.T, np.eye(count))
    residuals = np.linalg.norm(vectors @ matrix - found[:, None] * vectors, axis=1)
    assert (residuals <= 1e-8 * np.abs(found) + 1e-12).all()


def test_restarts_reach_a_crowded_end_of_the_spectrum():
    assert_close(solve(np.linspace(1, 2, 500), 3)[1], np.linspace(1, 2, 500)[:-4:-1], 1e-12)


def test_a_spent_budget_hands_over():
    with pytest.raises(HandOverError, match="did not converge"):
        solve(np.linspace(1, 2, 500), 3, budget=20)


def test_a_few_eigenpairs_of_a_large_matrix_equal_lapacks():
    turn, values = orthogonal(900), 0.8 ** np.arange(900)
    found, vectors = eigenpairs(turn * values @ turn.T, 5)
    assert_close(found, values[:5], 1e-13)
    assert_close(np.abs(vectors @ turn[:, :5]), np.eye(5))


@pytest.mark.parametrize("gap", [0, 1e-13, 1e-9, 1e-5])
@pytest.mark.parametrize(("copies", "count"), [(5, 5), (7, 5), (9, 10), (20, 24)])
def test_a_narrow_block_finds_every_copy_of_an_eigenvalue(copies, count, gap):
    turn, values = orthogonal(500), np.r_[2 - gap * np.arange(copies), 0.8 ** np.arange(500 - copies)]
    assert_close(eigenpairs(turn * values @ turn.T, count)[0][:count], values[:count], 1e-9)


def test_singular_values_of_graded_columns_keep_their_own_accuracy():
    sizes = np.array([1e-30, 1e20, 1.0, 1e-12, 1e5])
    spreads = principal_axes(orthogonal(5) * sizes, rounding=1e-14 * sizes).spreads
    np.testing.assert_allclose(spreads, np.sort(sizes)[::-1], rtol=1e-9)
