"""PCA beside scikit-learn. The error is that of the worst variance."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn import decomposition

import eigenspace
from benchmarks import data
from benchmarks.harness import Race, job, relative_error


def exact_variances(X, k):
    n, p = X.shape
    if sparse.issparse(X):
        mean = X.mean(axis=0)
        scatter = LinearOperator((p, p), lambda v: X.T @ (X @ v) - n * mean * (mean @ v), dtype=float)
        return eigsh(scatter, k, return_eigenvectors=False)[::-1] / (n - 1)
    centered = X - X.mean(axis=0, dtype=np.float64)
    if k is None and n < p:
        return np.linalg.svd(np.linalg.qr(centered.T, mode="r"), compute_uv=False)[:-1] ** 2 / (n - 1)
    return np.linalg.eigvalsh(centered.T @ centered if n >= p else centered @ centered.T)[::-1][:k] / (n - 1)


def variance_error(X, k):
    exact = exact_variances(X, k)
    return lambda model: relative_error(model.explained_variance_, exact)


def race(X, k=None, **peer_options):
    return Race(
        lambda: eigenspace.PCA(k).fit(X),
        lambda: decomposition.PCA(k, random_state=0, **peer_options).fit(X),
        variance_error(X, k),
    )


@job("PCA, tall: 1M × 128 float32", "scikit-learn", 2)
def tall(options):
    return race(data.factors(1_000_000, 128, np.float32))


@job("PCA, embeddings: 200k × 768 float32, k = 16", "scikit-learn", 2.5)
def embeddings(options):
    return race(data.factors(200_000, 768, np.float32), 16)


@job("PCA, wide: faces, float64", "scikit-learn", 5)
def wide(options):
    return race(data.faces(options.faces))


@job("PCA, wide: faces, float32", "scikit-learn", 4)
def wide_single(options):
    return race(data.faces(options.faces).astype(np.float32))


@job("PCA, wide: faces, float64, k = 150", "scikit-learn", 3)
def wide_few(options):
    return race(data.faces(options.faces), 150)


@job("PCA, square: 20k × 5k float32, k = 50", "scikit-learn, ARPACK", 3)
def square(options):
    return race(data.factors(20_000, 5000, np.float32), 50, svd_solver="arpack")


@job("PCA, sparse: 100k × 20k word counts, k = 50", "scikit-learn, ARPACK", 2.5)
def word_counts(options):
    return race(data.word_counts(100_000, 20_000), 50, svd_solver="arpack")


@job("PCA, partial_fit: 200k × 768 float32, 50 blocks", "IncrementalPCA", 12)
def in_blocks(options):
    X = data.factors(200_000, 768, np.float32)

    def feed(model):
        for block in np.split(X, 50):
            model.partial_fit(block)
        # Ours solves on first use, which belongs in the time.
        assert len(model.components_) == 16
        return model

    return Race(
        lambda: feed(eigenspace.PCA(16)),
        lambda: feed(decomposition.IncrementalPCA(16)),
        variance_error(X, 16),
    )


@job("PCA, small fit: 150 × 4", "scikit-learn", 3)
def small(options):
    return race(data.factors(150, 4), 2)


@job("PCA, transform of one row: 100 columns", "scikit-learn", 4)
def one_row(options):
    X = data.factors(2000, 100)
    ours, peer, row = eigenspace.PCA(10).fit(X), decomposition.PCA(10).fit(X), X[:1]
    centered = X - X.mean(axis=0)
    exact = np.abs(centered[0] @ np.linalg.svd(centered, full_matrices=False)[2][:10].T)
    return Race(
        lambda: ours.transform(row),
        lambda: peer.transform(row),
        lambda scores: relative_error(np.abs(scores[0]), exact),
    )
