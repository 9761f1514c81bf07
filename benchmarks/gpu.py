"""PCA of tensors on a GPU, beside PyTorch's own functions with the quickest settings that are accurate."""

import numpy as np

import eigenspace
from benchmarks.fits import fastest
from benchmarks.harness import job, relative_error


def factors(n, p, dtype):
    """As `data.factors`, but made on the GPU."""
    import torch

    torch.manual_seed(0)
    rank, where = min(400, p), {"device": "cuda", "dtype": getattr(torch, dtype)}
    directions = torch.linalg.qr(torch.randn(p, rank, **where)).Q.T
    mixing = directions * (100 / torch.arange(1, rank + 1, **where)).sqrt()[:, None]
    X = torch.randn(n, rank, **where) @ mixing
    X += torch.randn(n, p, **where) * 0.1**0.5
    return X + 1


def race(n, p, dtype, k):
    import torch

    X = factors(n, p, dtype)
    A = X.double() - X.double().mean(dim=0)
    exact = torch.linalg.eigvalsh(A.T @ A if n >= p else A @ A.T).flip(0)[: k or min(n - 1, p)] / (n - 1)
    exact, allowed = exact.cpu().numpy(), 1e-3 if dtype == "float32" else 1e-6
    del A

    # Each side ends by bringing its variances to the host, which waits for the GPU.
    def variances(decomposition):
        return (decomposition[1] ** 2 / (n - 1)).cpu().numpy()

    def svd(driver):
        return lambda: variances(torch.linalg.svd(X - X.mean(dim=0), full_matrices=False, driver=driver))

    def lowrank(width, passes):
        return lambda: variances(torch.pca_lowrank(X, q=min(width, n, p), niter=passes))

    peers = {"torch.linalg.svd": svd(None)} if k is None else {}
    for width in [k + 10, 2 * k + 10, 4 * k + 10] if k else []:
        passes = 2
        while passes < 64 and relative_error(lowrank(width, passes)(), exact) > allowed:
            passes += max(1, passes // 3)
        peers[f"torch.pca_lowrank, q = {width}, niter = {passes}"] = lowrank(width, passes)
    return fastest(
        lambda: np.asarray(eigenspace.PCA(k).fit(X).explained_variance_),
        peers,
        lambda found: relative_error(found, exact),
        allowed,
    )


SHAPES = [
    (1_000_000, 128, "float32", None),
    (200_000, 512, "float64", None),
    (2414, 32_256, "float32", None),
    (200_000, 768, "float32", 16),
    (4_000_000, 768, "float32", 16),
    (500_000, 256, "float64", 10),
    (2414, 32_256, "float64", 150),
    (20_000, 5000, "float32", 50),
    (100_000, 20_000, "float32", 20),
]
for _shape in SHAPES:
    job("{:,} × {:,} {}, k = {}".format(*_shape), "", 2, suite="gpu")(
        lambda options, shape=_shape: race(*shape)
    )
