"""LDA, CCA and PLS beside scikit-learn, cca-zoo and ikpls.

The error is against a plain float64 reference: of the eigenvalues' shares, the correlations, the
predictions, or the cross-validated errors.
"""

import contextlib
import io
from importlib import import_module

import numpy as np
from scipy.linalg import eigh
from sklearn import cross_decomposition, discriminant_analysis
from sklearn.utils import _array_api

import eigenspace
from benchmarks.data import classes, responses
from benchmarks.harness import Race, job, relative_error


def cca_zoo():
    # Version 4.0 imports a private function by the name that it had before scikit-learn 1.10.
    _array_api.device = _array_api.array_device
    return import_module("cca_zoo.linear")


def nipals(X, Y, count):
    """A function that gives the predictions (count, n, q) of PLS on scaled columns, by deflating X."""
    means, spreads = (X.mean(axis=0), Y.mean(axis=0)), (X.std(axis=0), Y.std(axis=0))
    A, B, steps = (X - means[0]) / spreads[0], (Y - means[1]) / spreads[1], []
    for _ in range(count):
        w = np.linalg.svd(A.T @ B, full_matrices=False)[0][:, 0]
        t = A @ w
        steps.append((w, t @ A / (t @ t), t @ B / (t @ t)))
        A -= np.outer(t, steps[-1][1])

    def predict(new):
        new, terms = (new - means[0]) / spreads[0], []
        for w, loading, slope in steps:
            terms.append(np.outer(new @ w, slope))
            new -= np.outer(new @ w, loading)
        return np.cumsum(terms, axis=0) * spreads[1] + means[1]

    return predict


@job("LDA: 200k × 256, 40 classes", "scikit-learn, eigen", 5)
def lda(options):
    X, y = classes(200_000, 256, 40)
    within = X - np.array([X[y == c].mean(axis=0) for c in range(40)])[y]
    exact = eigh(np.cov(X.T), np.cov(within.T), eigvals_only=True)[::-1][:39] - 1
    return Race(
        lambda: eigenspace.LinearDiscriminantAnalysis().fit(X, y),
        lambda: discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(X, y),
        lambda model: relative_error(model.explained_variance_ratio_, exact / exact.sum()),
    )


@job("LDA, wide: 60 × 20k, 3 classes", "scikit-learn, svd", 1)
def wide_lda(options):
    X, y = classes(60, 20_000, 3)
    return Race(
        lambda: eigenspace.LinearDiscriminantAnalysis().fit(X, y),
        lambda: discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y),
    )


@job("CCA: 100k × (200 + 100), k = 10", "cca-zoo", 4)
def cca(options):
    CCA = cca_zoo().CCA
    X, Y = responses(100_000, 200, 100)
    bases = [np.linalg.qr(view - view.mean(axis=0))[0] for view in (X, Y)]
    exact = np.linalg.svd(bases[0].T @ bases[1], compute_uv=False)

    def error(model):
        U, V = model.transform(X, Y) if isinstance(model, eigenspace.CCA) else model.transform([X, Y])
        return relative_error(np.corrcoef(U.T, V.T).diagonal(10), exact)

    return Race(lambda: eigenspace.CCA(10).fit(X, Y), lambda: CCA(10).fit([X, Y]), error)


@job("CCA, wide: 60 × (20k + 10), shrinkage", "cca-zoo", 1)
def wide_cca(options):
    RidgeCCA = cca_zoo().RidgeCCA
    X, Y = responses(60, 20_000, 10)
    return Race(
        lambda: eigenspace.CCA(3, shrinkage=0.5).fit(X, Y), lambda: RidgeCCA(3, shrinkage=0.5).fit([X, Y])
    )


@job("PLSSVD, wide: 60 × (20k + 10)", "scikit-learn", 1)
def wide_pls_svd(options):
    X, Y = responses(60, 20_000, 10)
    return Race(lambda: eigenspace.PLSSVD(3).fit(X, Y), lambda: cross_decomposition.PLSSVD(3).fit(X, Y))


def pls_race(X, Y, count, algorithm):
    from ikpls.numpy import PLS

    exact = nipals(X, Y, count)(X[:100])[-1]

    def error(model):
        found = model.predict(X[:100], count) if isinstance(model, PLS) else model.predict(X[:100])
        return np.abs(found - exact).max() / np.abs(exact).max()

    return Race(
        lambda: eigenspace.PLSRegression(count).fit(X, Y),
        lambda: PLS(algorithm).fit(X, Y, count),
        error,
    )


@job("PLS: 100k × 500 → 10, k = 30", "ikpls", 2)
def pls(options):
    return pls_race(*responses(100_000, 500, 10), 30, algorithm=2)


@job("PLS, wide: 60 × 20k → 1, k = 10", "ikpls", 1)
def wide_pls(options):
    return pls_race(*responses(60, 20_000, 1), 10, algorithm=1)


def cv_race(X, Y, count, n_folds, algorithm):
    """The error is the gap between the two sides, since plainly refitting every fold takes too long."""
    from ikpls.fast_cross_validation.numpy import PLS

    folds = np.arange(len(X)) * n_folds // len(X)

    def squares(observed, predicted):
        return ((predicted - observed) ** 2).sum(axis=1)

    def peer():
        with contextlib.redirect_stdout(io.StringIO()):
            by_fold = PLS(algorithm).cross_validate(X, Y, count, folds, squares, verbose=0)
        return np.sqrt(sum(by_fold.values()) / len(X))

    theirs = peer().ravel()
    return Race(
        lambda: eigenspace.PLSRegressionCV(count, cv=n_folds).fit(X, Y).rmse_,
        peer,
        lambda rmse: relative_error(rmse.ravel(), theirs),
    )


@job("PLS, 10 folds: 100k × 500 → 10, k = 30", "ikpls, fast CV", 6)
def ten_folds(options):
    return cv_race(*responses(100_000, 500, 10), 30, 10, algorithm=2)


@job("PLS, leave one out: 1000 × 700, k = 20", "ikpls, fast CV", 6)
def leave_one_out(options):
    return cv_race(*responses(1000, 700, 1), 20, 1000, algorithm=2)


@job("PLS, wide, 10 folds: 60 × 20k, k = 10", "ikpls, fast CV", 1)
def wide_folds(options):
    return cv_race(*responses(60, 20_000, 1), 10, 10, algorithm=1)
