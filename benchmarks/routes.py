"""PCA's automatic route beside the fastest forced one. A ratio of 1 means that it chose well."""

import numpy as np

import eigenspace
from benchmarks import data
from benchmarks.fits import fastest
from benchmarks.harness import job

SHAPES = [
    (100_000, 100),
    (60_000, 500),
    (20_000, 1500),
    (3000, 1000),
    (4000, 4000),
    (1000, 10_000),
    (2500, 15_000),
]


def race(X, k):
    exact = "covariance_eigh" if X.shape[0] >= X.shape[1] else "gram_eigh"
    forced = {
        route: lambda route=route: eigenspace.PCA(k, svd_solver=route).fit(X) for route in (exact, "krylov")
    }
    return fastest(lambda: eigenspace.PCA(k).fit(X), forced)


for _n, _p in SHAPES:
    for _k, _dtype in ((2, "float64"), (10, "float32"), (25, "float64"), (60, "float32")):
        job(f"{_n:,} × {_p:,} {_dtype}, k = {_k}", "", suite="routes")(
            lambda options, n=_n, p=_p, k=_k, dtype=_dtype: race(data.factors(n, p, dtype), k)
        )
for _n, _p in ((20_000, 1500), (3000, 2000)):
    job(f"{_n:,} × {_p:,} flat spectrum, k = 10", "", suite="routes")(
        lambda options, n=_n, p=_p: race(data.with_variances(n, np.ones(p)), 10)
    )
for _count in (3, 10):
    job(f"15,000 × 1,800, three components over noise, k = {_count}", "", suite="routes")(
        lambda options, k=_count: race(data.with_variances(15_000, np.r_[50, 20, 5, np.ones(1797)]), k)
    )
for _n, _p in ((100_000, 500), (20_000, 3000)):
    job(f"{_n:,} × {_p:,} sparse, k = 20", "", suite="routes")(
        lambda options, n=_n, p=_p: race(data.word_counts(n, p, 50), 20)
    )
