import numpy as np
import pytest
from sklearn import decomposition

from eigenspace import PCA
from eigenspace.methods.rank_choice import RULES
from tests.reference import assert_close, with_spreads


def planted(n, p, rank, seed=0):
    noise = np.random.default_rng(seed + 100).normal(size=(n, p))
    return with_spreads(n, np.linspace(8, 5, rank), p, seed) + noise


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("n", "p", "rank"), [(500, 40, 4), (80, 200, 3), (300, 25, 1)])
def test_a_planted_rank_is_found(rule, n, p, rank):
    X = planted(n, p, rank)
    model = PCA(rule).fit(X)
    assert model.n_components_ == rank
    assert_close(model.transform(X), PCA(rank).fit_transform(X))
    assert_close(model.control_limits(), PCA(rank).fit(X).control_limits())


@pytest.mark.parametrize("rule", RULES)
def test_rules_work_on_streams_and_ignore_the_unit(rule):
    assert PCA(rule).partial_fit(planted(500, 40, 4) * 1e30).n_components_ == 4


def test_the_threshold_for_a_square_matrix_is_the_published_multiple_of_the_median():
    # Gavish and Donoho give 2.858.
    spreads = np.r_[2.87, 2.86, 2.85, np.ones(47)]
    assert PCA("gavish-donoho").fit(with_spreads(51, spreads)).n_components_ == 2


@pytest.mark.parametrize("seed", range(10))
def test_the_evidence_is_that_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    X = 0.4 * rng.normal(size=(60, 3)) @ rng.normal(size=(3, 12)) + rng.normal(size=(60, 12))
    assert PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


def test_an_unknown_rule_suggests_the_nearest():
    with pytest.raises(ValueError, match='did you mean "parallel"'):
        PCA("paralel").fit(planted(30, 5, 1))
