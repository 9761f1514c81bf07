"""Every kind of fit, on inputs that the targets do not cover. Each peer is the fastest that is accurate."""

import numpy as np
from scipy import sparse
from sklearn import cross_decomposition, decomposition, discriminant_analysis, pipeline, preprocessing

import eigenspace
from benchmarks import data
from benchmarks.data import as_pandas, as_polars, classes, factors, responses, with_variances
from benchmarks.harness import Race, job, relative_error, timed
from benchmarks.kernel import median_gamma
from benchmarks.pca import exact_variances
from benchmarks.supervised import cca_zoo, cv_race

F32 = np.float32
CLUSTERED = np.repeat([100, 10, 1, 0.1], [10, 20, 70, 500])


def fit(name, peer="scikit-learn"):
    return job(name, peer, suite="fits")


def fastest(ours, peers, error=None, allowed=np.inf):
    """A race against the quickest of the peers that reach the allowed error, or else the most accurate."""
    trials = {}
    for name, peer in peers.items():
        seconds, result = timed(peer)
        missed = error(result) if error else 0
        trials[name] = missed * (missed > allowed), seconds
    best = min(trials, key=trials.get)
    return Race(ours, peers[best], error, best)


def pca_race(X, k, wrap=None, scale=False, weights=None, make=eigenspace.PCA):
    """scikit-learn has no weights, so it gets the rows repeated."""
    given = X if wrap is None else wrap(X)
    repeated = given if weights is None else np.repeat(X, weights, axis=0)
    plain = X if weights is None else repeated
    n, p = X.shape
    is_count = isinstance(k, int) and k < min(n, p)
    exact = exact_variances(plain / plain.std(axis=0, ddof=1) if scale else plain, k if is_count else None)
    exact = exact[exact > 1e-9 * exact[0]]
    allowed = 1e-3 if X.dtype == F32 else 1e-6

    def peer(solver):
        steps = [preprocessing.StandardScaler()] * scale + [
            decomposition.PCA(k, svd_solver=solver, random_state=0)
        ]
        return lambda: pipeline.make_pipeline(*steps).fit(repeated)[-1] if scale else steps[0].fit(repeated)

    def error(model):
        # StandardScaler divides by n.
        is_theirs = scale and isinstance(model, decomposition.PCA)
        return relative_error(model.explained_variance_ * (1 - is_theirs / n), exact)

    solvers = ["auto", *["arpack"] * is_count, *["covariance_eigh"] * (p <= min(n, 3000))]
    if not sparse.issparse(X) and (n * p < 1e6 or error(peer("auto")()) > allowed):
        solvers.append("full")
    options = {"scale": True} if scale else {}
    return fastest(
        lambda: make(n_components=k, **options).fit(given, sample_weight=weights),
        {f"scikit-learn, {solver}": peer(solver) for solver in solvers},
        error,
        allowed,
    )


PCA_INPUTS = {
    "30 × 10, all": lambda: (factors(30, 10), None),
    "20 × 300, k = 3": lambda: (factors(20, 300), 3),
    "200 × 12 pandas, scaled": lambda: (factors(200, 12), None, as_pandas, True),
    "1000 × 60, 90%": lambda: (factors(1000, 60), 0.9),
    "3000 × 200 float32, k = 5": lambda: (factors(3000, 200, F32), 5),
    "800 × 800, all": lambda: (factors(800, 800), None),
    "2M × 6, k = 2": lambda: (factors(2_000_000, 6), 2),
    "300k × 40, k = 1": lambda: (factors(300_000, 40), 1),
    "300k × 40 pandas, k = 10": lambda: (factors(300_000, 40), 10, as_pandas),
    "300k × 40 polars, k = 10": lambda: (factors(300_000, 40), 10, as_polars),
    "100k × 150 scaled, 95%": lambda: (factors(100_000, 150), 0.95, None, True),
    "100k × 150 Fortran order, k = 10": lambda: (factors(100_000, 150), 10, np.asfortranarray),
    "100k × 150 strided view, k = 10": lambda: (factors(100_000, 300)[:, ::2], 10),
    "100k × 150 weighted, k = 10": lambda: (factors(100_000, 150), 10, None, False, np.arange(100_000) % 3),
    "100k × 150 float32, offset 1000, k = 10": lambda: (factors(100_000, 150, F32) + 1000, 10),
    "100k × 150, offset 1e6, all": lambda: (factors(100_000, 150) + 1e6, None),
    "50k × 384 float32, all": lambda: (factors(50_000, 384, F32), None),
    "60k × 1200 float32, k = 8": lambda: (factors(60_000, 1200, F32), 8),
    "40k × 600 flat spectrum, k = 10": lambda: (with_variances(40_000, np.ones(600)), 10),
    "40k × 600 clustered spectrum, k = 20": lambda: (with_variances(40_000, CLUSTERED), 20),
    "6000 × 2500, k = 1": lambda: (factors(6000, 2500), 1),
    "6000 × 2500, k = 100": lambda: (factors(6000, 2500), 100),
    "5000 × 2500 flat spectrum, k = 10": lambda: (with_variances(5000, np.ones(2500)), 10),
    "300 × 30k, k = 10": lambda: (factors(300, 30_000), 10),
    "300 × 30k float32, all": lambda: (factors(300, 30_000, F32), None),
    "1500 × 9000 float32, 90%": lambda: (factors(1500, 9000, F32), 0.9),
    "2000 × 1000 sparse, k = 5": lambda: (data.word_counts(2000, 1000, 30), 5),
    "30k × 8000 sparse, k = 10": lambda: (data.word_counts(30_000, 8000), 10),
    "200k × 300 sparse, k = 30": lambda: (data.word_counts(200_000, 300, 10), 30),
}
for _name, _make in PCA_INPUTS.items():
    fit(f"PCA: {_name}")(lambda options, make=_make: pca_race(*make()))
for _k in (30, None):
    fit(f"PCA: digits as uint8, k = {_k}")(lambda options, k=_k: pca_race(data.digits(options.mnist)[0], k))
for _n, _p in ((200, 10), (100_000, 192)):
    fit(f"Whitening: {_n:,} × {_p}")(
        lambda options, n=_n, p=_p: pca_race(factors(n, p), None, make=eigenspace.Whitening)
    )


def lda_race(X, y, shrinkage=None):
    theirs = discriminant_analysis.LinearDiscriminantAnalysis
    solvers = ["eigen"] if shrinkage else ["svd", "eigen"]
    return fastest(
        lambda: eigenspace.LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(X, y),
        {f"scikit-learn, {s}": lambda s=s: theirs(solver=s, shrinkage=shrinkage).fit(X, y) for s in solvers},
    )


for _shape in ((150, 4, 3), (5000, 50, 5), (500_000, 20, 2), (50_000, 300, 100, F32)):
    fit("LDA: {:,} × {}, {} classes".format(*_shape))(
        lambda options, shape=_shape: lda_race(*classes(*shape))
    )
fit("LDA: digits as uint8, shrinkage")(lambda options: lda_race(*data.digits(options.mnist), 0.3))


@fit("LDA: 200k × 30 pandas, text labels")
def lda_frame(options):
    X, y = classes(200_000, 30, 6)
    return lda_race(as_pandas(X), as_pandas(y[:, None])["x0"].map("class {}".format))


def pls_race(X, Y, k):
    from ikpls.numpy import PLS

    peers = {
        f"ikpls, algorithm {a}": lambda a=a: PLS(a).fit(X, Y, k) for a in (1, 2)[: 1 + (X.shape[1] < 3000)]
    }
    peers["scikit-learn"] = lambda: cross_decomposition.PLSRegression(k).fit(X, Y)
    return fastest(lambda: eigenspace.PLSRegression(k).fit(X, Y), peers)


def cca_race(X, Y, k):
    CCA = cca_zoo().CCA
    peers = {"cca-zoo": lambda: CCA(k).fit([X, Y])}
    return fastest(lambda: eigenspace.CCA(k).fit(X, Y), peers)


def pls_svd_race(X, Y, k):
    return Race(lambda: eigenspace.PLSSVD(k).fit(X, Y), lambda: cross_decomposition.PLSSVD(k).fit(X, Y))


TWO_VIEWS = {
    ("PLS", pls_race): [
        (20, 5, 1, 2),
        (60, 400, 1, 5),
        (2000, 1000, 3, 15),
        (300_000, 40, 1, 5),
        (500, 8000, 4, 10),
    ],
    ("CCA", cca_race): [(50, 3, 2, 2), (5000, 100, 50, 5), (500_000, 20, 10, 3)],
    ("PLSSVD", pls_svd_race): [(50, 5, 3, 2), (5000, 300, 100, 5), (300_000, 40, 10, 3)],
}
for (_name, _race), _shapes in TWO_VIEWS.items():
    for _shape in _shapes:
        fit("{}: {:,} × {} → {}, k = {}".format(_name, *_shape))(
            lambda options, race=_race, shape=_shape: race(*responses(*shape[:3]), shape[3])
        )
for _n, _p, _folds, _algorithm in ((60, 400, 10, 1), (60, 400, 60, 1), (20_000, 100, 5, 2)):
    fit(f"PLS, {_folds} folds: {_n:,} × {_p}, k = 15", "ikpls, fast CV")(
        lambda options, n=_n, p=_p, f=_folds, a=_algorithm: cv_race(*responses(n, p, 1), 15, f, a)
    )


def kernel_race(X, k, kernel):
    settings = {"kernel": kernel, "gamma": median_gamma(X) if kernel == "rbf" else None}
    solvers = ["dense"] * (len(X) <= 2000) + ["arpack"] * (k is not None)
    return fastest(
        lambda: eigenspace.KernelPCA(k, **settings).fit(X),
        {
            f"scikit-learn, {s}": lambda s=s: decomposition.KernelPCA(k, eigen_solver=s, **settings).fit(X)
            for s in solvers
        },
    )


KERNEL_INPUTS = [
    (100, 4, 2, "rbf"),
    (400, 10, 5, "rbf"),
    (1000, 20, None, "rbf"),
    (3000, 300, 50, "rbf"),
    (5000, 10, 2, "rbf"),
    (4000, 30, 10, "poly"),
    (4000, 100, 10, "cosine"),
]
for _case in KERNEL_INPUTS:
    fit("Kernel PCA: {:,} × {}, k = {}, {}".format(*_case))(
        lambda options, case=_case: kernel_race(factors(*case[:2]), *case[2:])
    )
