"""PCA beside dask-ml's, on the same cluster of two worker processes, with the data in their memory."""

from functools import cache

import eigenspace
from benchmarks import data
from benchmarks.harness import Race, job
from benchmarks.pca import variance_error


@cache
def client():
    from distributed import Client

    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def race(n, p, k, dtype, solver):
    import dask.array as da
    import numpy as np
    from dask_ml.decomposition import PCA

    X = data.factors(n, p, dtype)
    blocks = [da.from_delayed(client().scatter(block), block.shape, dtype) for block in np.array_split(X, 16)]
    lazy = da.concatenate(blocks)
    return Race(
        lambda: eigenspace.PCA(k).fit(lazy),
        lambda: PCA(k, svd_solver=solver, random_state=0).fit(lazy),
        variance_error(X, k),
    )


for _case in ((1_000_000, 100, 10, "float64"), (200_000, 768, 16, "float32")):
    for _solver in ("full", "randomized"):
        job("PCA on Dask: {:,} × {}, k = {}, {}".format(*_case), f"dask-ml, {_solver}", suite="cluster")(
            lambda options, case=(*_case, _solver): race(*case)
        )
