"""Inputs with a known answer, and slow plain versions of the methods to compare with."""

import tracemalloc

import numpy as np


def centered(X):
    """X less its means, in extended precision and twice, so that no offset is left."""
    wide = np.asarray(X, np.clongdouble if np.iscomplexobj(X) else np.longdouble)
    for _ in range(2):
        wide = wide - wide.mean(axis=0)
    return wide.astype(complex if np.iscomplexobj(X) else float)


def orthogonal(p, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((p, p)))[0]


def with_spreads(n, spreads, p=None, seed=0):
    """n centred rows of p columns whose principal standard deviations are exactly `spreads`."""
    rng, k = np.random.default_rng(seed), len(spreads)
    left = np.linalg.qr(centered(rng.standard_normal((n, k))))[0]
    right = np.linalg.qr(rng.standard_normal((p or k, k)))[0]
    return (left * np.sqrt(n - 1) * spreads) @ right.T


def plain_pca(X):
    """Variances and axes (as rows) from the SVD of the centred data."""
    _, singular, axes = np.linalg.svd(centered(X), full_matrices=False)
    return singular**2 / (len(X) - 1), axes


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.sqrt(values)) @ vectors.T


def assert_close(got, want, tol=1e-9):
    """Equal shapes, and no entry off by more than `tol` times the largest."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= tol * (np.abs(want).max() or 1)


def assert_close_up_to_sign(got, want, tol=1e-9):
    """The same, for each column or its negative."""
    assert_close(got * np.sign((got * want).sum(axis=0)), want, tol)


def nipals(X, Y, count, scale=True):
    """Wold's PLS by deflating X: the weights (p, k), and a function that predicts (k, n, q)."""
    means = X.mean(axis=0), Y.mean(axis=0)
    spreads = [np.where(scale & (np.ptp(V, axis=0) > 0), V.std(axis=0, ddof=1), 1) for V in (X, Y)]
    A, B, steps = centered(X) / spreads[0], centered(Y) / spreads[1], []
    for _ in range(count):
        w = np.linalg.svd(A.T @ B, full_matrices=False)[0][:, 0]
        t = A @ w
        steps.append((w, t @ A / (t @ t), t @ B / (t @ t)))
        A, B = A - np.outer(t, steps[-1][1]), B - np.outer(t, steps[-1][2])

    def predict(new):
        rest, terms = (new - means[0]) / spreads[0], []
        for w, loading, slope in steps:
            terms.append(np.outer(rest @ w, slope))
            rest = rest - np.outer(rest @ w, loading)
        return np.cumsum(terms, axis=0) * spreads[1] + means[1]

    return np.array([step[0] for step in steps]).T, predict


def related(n, p, q, noise=1.0, seed=0):
    """X with correlated columns away from zero, and a Y that depends on it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + 3
    return X, X @ rng.normal(size=(p, q)) / p**0.5 + noise * rng.normal(size=(n, q)) - 7


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
