"""One table with every kind of column, and the fits that can take it in parts."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

FEATURES = [*"abcde"]


def _table():
    rng = np.random.default_rng(0)
    # Sorted, so that the first rows lack a class.
    kind = np.repeat([0, 1, 2], 100)
    X = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5)) + np.outer(kind, [1, 0, 2, 0, 1]) + 30
    return pd.DataFrame(X, columns=FEATURES).assign(
        u=X @ [1, -1, 0, 2, 0] + rng.normal(size=300),
        v=X[:, 2] + 3 * rng.normal(size=300),
        w=rng.integers(0, 4, 300) * (np.arange(300) > 70) * 1.0,
        kind=np.array(["oak", "ash", "willow"])[kind],
        lot=[f"lot {i}" for i in rng.integers(0, 25, 300)],
        id=[f"tree {i}" for i in range(300)],
    )


TABLE = _table()
FITS = [
    "pca {} --columns a:e --label kind",
    "pca {} -k 2 --scale --varimax --weights w --exclude id",
    "whiten {} --columns a:e",
    "cca {} --y u v --weights w",
    "pls {} --y u v --method svd",
    "lda {} --label kind --shrinkage auto",
    "lda {} --label kind --cv 5 --weights w",
    "lda {} --label kind --groups lot --cv loo",
    "lda {} --label kind --columns a b --cv loo",
    "pls {} --y u v -k 2 --weights w",
    "pls {} --y u v --weights w",
    "pls {} --y u -k 2 --groups lot --cv 4",
    "pls {} --y u --cv loo",
]


def write_tables():
    TABLE.to_csv("all.csv", index=False)
    TABLE[:170].to_parquet("first.parquet", index=False, row_group_size=40)
    TABLE[170:].to_csv("second.csv", index=False)
    TABLE.assign(b=TABLE.b.mask(TABLE.index % 37 == 5), d=TABLE.d.mask(TABLE.index > 290)).to_csv(
        "holes.csv", index=False
    )


def assert_same(found, expected, tol=1e-8):
    """For what `--json` prints."""
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tol)
    elif isinstance(expected, float):
        assert_allclose(found, expected, rtol=tol, atol=tol)
    else:
        assert found == expected
