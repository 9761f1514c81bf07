"""The inputs that the jobs run on."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits


def factors(n, p, dtype=np.float64, seed=0):
    """Up to 400 random directions with variance 100/i, noise of variance 0.1, and column means near 1."""
    rng, rank = np.random.default_rng(seed), min(400, p)
    directions = np.linalg.qr(rng.standard_normal((p, rank)))[0].T
    mixing = (directions * np.sqrt(100 / np.arange(1, rank + 1))[:, None]).astype(dtype)
    X = rng.standard_normal((n, rank), dtype=dtype) @ mixing
    X += rng.standard_normal((n, p), dtype=dtype) * 0.1**0.5
    X += rng.normal(1, 0.1, p).astype(dtype)
    return X


def word_counts(documents, words, length=150, topics=100, seed=0):
    """Documents that draw half their words from Zipf's law, and half from their topic's shuffle of it."""
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, size=(documents, length), p=zipf / zipf.sum())
    vocabularies = np.array([rng.permutation(words) for _ in range(topics)])
    topic = rng.integers(topics, size=(documents, 1))
    drawn[:, length // 2 :] = vocabularies[topic, drawn[:, length // 2 :]]
    rows = np.repeat(np.arange(documents, dtype=np.int32), length)
    return sparse.csr_array((np.ones(drawn.size), (rows, drawn.ravel().astype(np.int32))), (documents, words))


@cache
def faces(folder):
    """The 2,414 × 32,256 pixels of Extended Yale B in [0, 1], or synthetic data of that size."""
    if folder is None:
        return factors(2414, 32256)
    from PIL import Image

    paths = sorted(Path(folder).glob("*/*_P00A*.pgm"))
    if not paths:
        raise SystemExit(f"{folder} holds no files like yaleB01/yaleB01_P00A+000E+00.pgm")
    return np.stack([np.asarray(Image.open(path)).ravel() for path in paths]) / 255


@cache
def digits(path):
    """Handwritten digits as uint8 rows, and their labels."""
    if path is None:
        X, y = load_digits(return_X_y=True)
        return X.astype(np.uint8), y
    with np.load(path) as file:
        return file["X"], file["y"]


def with_variances(n, variances, dtype=np.float64, seed=0):
    rng, p = np.random.default_rng(seed), len(variances)
    mixing = np.sqrt(variances)[:, None] * np.linalg.qr(rng.standard_normal((p, p)))[0]
    return rng.standard_normal((n, p), dtype=dtype) @ mixing.astype(dtype)


def classes(n, p, g, dtype=np.float64):
    rng = np.random.default_rng(1)
    y = rng.integers(g, size=n)
    return factors(n, p, dtype) + (0.3 * rng.standard_normal((g, p))).astype(dtype)[y], y


def responses(n, p, q, dtype=np.float64):
    rng, X = np.random.default_rng(1), factors(n, p, dtype)
    return X, (X @ rng.standard_normal((p, q)) / p**0.5 + rng.standard_normal((n, q))).astype(dtype)


def as_pandas(X):
    import pandas as pd

    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])], copy=True)


def as_polars(X):
    import polars as pl

    return pl.DataFrame({f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)})
