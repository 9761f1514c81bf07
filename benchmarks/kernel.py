"""Kernel PCA beside scikit-learn. The error is that of the worst eigenvalue."""

from sklearn import decomposition
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import eigenspace
from benchmarks import data
from benchmarks.harness import Race, job, relative_error


def median_gamma(X):
    return eigenspace.KernelPCA(1, kernel="rbf", gamma="median").fit(X[:1000]).gamma_


@job("Kernel PCA: 10k × 64, RBF, k = 20", "scikit-learn, ARPACK", 3)
def exact(options):
    X = data.factors(10_000, 64)
    settings = {"n_components": 20, "kernel": "rbf", "gamma": median_gamma(X)}

    def peer():
        return decomposition.KernelPCA(eigen_solver="arpack", random_state=0, **settings).fit(X)

    # ARPACK runs to the precision of the machine.
    values = peer().eigenvalues_
    return Race(
        lambda: eigenspace.KernelPCA(**settings).fit(X),
        peer,
        lambda model: relative_error(model.eigenvalues_, values),
    )


@job("Kernel PCA, landmarks: 1M × 32, 1,000 landmarks, k = 20", "scikit-learn, Nystroem", 2)
def landmarks(options):
    """The peer needs 16 GB. No exact answer is in reach, so the error is against 3,000 landmarks."""
    X = data.factors(1_000_000, 32)
    settings = {"kernel": "rbf", "gamma": median_gamma(X)}
    finer = eigenspace.KernelPCA(20, n_landmarks=3000, **settings).fit(X).explained_variance_
    peer = make_pipeline(Nystroem(n_components=1000, random_state=0, **settings), decomposition.PCA(20))
    return Race(
        lambda: eigenspace.KernelPCA(20, n_landmarks=1000, **settings).fit(X),
        lambda: peer.fit(X)[-1],
        lambda model: relative_error(model.explained_variance_, finer),
    )
