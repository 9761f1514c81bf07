import numpy as np
import pytest

from eigenspace import CCA, PCA, KernelPCA, LinearDiscriminantAnalysis, PLSRegression, Whitening
from eigenspace.core import limits
from eigenspace.core.limits import memory
from tests.reference import assert_close, with_spreads


def huge(n, p):
    """It takes no memory, and its NaN would show in any pass."""
    return np.broadcast_to(np.nan, (n, p))


@pytest.fixture(autouse=True)
def _eight_gigabytes(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 8e9)


@pytest.mark.parametrize(
    ("model", "n", "p"),
    [
        (PCA(), 20_000, 20_000),
        (PCA(), 5000, 1_000_000),
        (PCA(3000), 100_000, 100_000),
        (PCA(2, svd_solver="covariance_eigh"), 100, 20_000),
        (PCA(2, svd_solver="gram_eigh"), 20_000, 20_000),
        (PCA(2, svd_solver="full"), 20_000, 20_000),
        (PCA(2, missing="impute"), 1_000_000, 1000),
        (Whitening(), 50_000, 20_000),
        (LinearDiscriminantAnalysis(), 50_000, 20_000),
        (LinearDiscriminantAnalysis(), 20_000, 50_000),
        (CCA(1), 50_000, 20_000),
        (CCA(1, shrinkage=0.1), 20_000, 50_000),
        (KernelPCA(kernel="rbf"), 200_000, 3),
    ],
    ids=str,
)
def test_a_fit_that_cannot_fit_is_refused_before_a_row_is_read(model, n, p):
    with pytest.raises(ValueError, match=r"\d GB of memory.*; (use|lower|set|leave)"):
        model.fit(huge(n, p), np.arange(n) % 2)


def test_so_are_moments_and_results_that_cannot():
    with pytest.raises(ValueError, match="GB of memory"):
        PLSRegression().partial_fit(huge(10, 20_000), np.arange(10))
    with pytest.raises(ValueError, match="16 GB of memory"):
        PCA().fit(with_spreads(10, [2, 1])).transform(huge(10**9, 2))


def test_a_few_components_take_the_route_that_fits(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 20_000)
    model = PCA(1).fit(with_spreads(100, [3, 1], 40))
    assert model.svd_solver_ == "krylov"
    assert_close(model.explained_variance_, [9])


def test_memory_is_the_lowest_of_physical_memory_and_cgroup_limits(monkeypatch):
    monkeypatch.setattr(limits, "read_memory_limits", lambda: [2**63, 3000, 1000, 2000])
    assert memory.__wrapped__() == 1000
    monkeypatch.setattr(limits, "read_memory_limits", lambda: [2**63])
    assert 1e8 < memory.__wrapped__() < 1e15
