"""Every use of a fitted model beside scikit-learn's, or beside the plain formula where it has none."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import cross_decomposition, decomposition, discriminant_analysis

import eigenspace
from benchmarks import data
from benchmarks.harness import Race, job

SIZES = {"1 row": 1, "1,000 rows": 1000, "200k rows": 200_000}
FORMS = {
    "pandas": data.as_pandas,
    "polars": data.as_polars,
    "float32": np.float32,
    "Fortran order": np.asfortranarray,
}
PAIRS = {
    "PCA": lambda: (eigenspace.PCA(10), decomposition.PCA(10)),
    "Whitening": lambda: (eigenspace.Whitening("pca"), decomposition.PCA(whiten=True)),
    "LDA": lambda: (
        eigenspace.LinearDiscriminantAnalysis(),
        discriminant_analysis.LinearDiscriminantAnalysis(),
    ),
    "PLS": lambda: (eigenspace.PLSRegression(10), cross_decomposition.PLSRegression(10)),
    "Kernel PCA": lambda: (eigenspace.KernelPCA(10, kernel="rbf"), decomposition.KernelPCA(10, kernel="rbf")),
}


def q_of(model, X):
    return ((X - model.inverse_transform(model.transform(X))) ** 2).sum(axis=1)


def t2_of(model, X):
    return (model.transform(X) ** 2 / model.explained_variance_).sum(axis=1)


FORMULAS = {"reconstruction_error": q_of, "hotelling_t2": t2_of}
METHODS = {
    "PCA": ["transform", "inverse_transform", "score_samples", *FORMULAS],
    "Whitening": ["transform"],
    "LDA": ["transform", "predict", "predict_proba"],
    "PLS": ["transform", "predict", "inverse_transform"],
    "Kernel PCA": ["transform"],
}


def use(name, peer="scikit-learn"):
    return job(name, peer, suite="uses")


def race(kind, method, n, form=np.asarray):
    X, y = data.classes(max(n, 1000), 100, 8)
    ours, peer = (model.fit(form(X[:1000]), y[:1000]) for model in PAIRS[kind]())
    rows = ours.transform(X[:n]) if method == "inverse_transform" else form(X[:n])
    theirs = partial(FORMULAS[method], peer) if method in FORMULAS else getattr(peer, method)
    return Race(partial(getattr(ours, method), rows), partial(theirs, rows))


for _kind, _methods in METHODS.items():
    for _method in _methods:
        for _size, _n in SIZES.items():
            use(f"{_kind} {_method}: {_size}")(lambda options, case=(_kind, _method, _n): race(*case))
for _name, _form in FORMS.items():
    for _size, _n in SIZES.items():
        use(f"PCA transform, {_name}: {_size}")(
            lambda options, n=_n, form=_form: race("PCA", "transform", n, form)
        )


def side_by_side(ours, peer, method, X):
    return Race(lambda: getattr(ours, method)(X), lambda: getattr(peer, method)(X))


@use("PCA transform, sparse: 30k × 8000")
def sparse_rows(options):
    X = data.word_counts(30_000, 8000)
    return side_by_side(eigenspace.PCA(20).fit(X), decomposition.PCA(20).fit(X), "transform", X)


for _n, _p, _k in ((150, 4, 2), (200_000, 100, 10), (300, 30_000, None)):
    use(f"PCA fit_transform: {_n:,} × {_p:,}")(
        lambda options, n=_n, p=_p, k=_k: side_by_side(
            eigenspace.PCA(k), decomposition.PCA(k), "fit_transform", data.factors(n, p)
        )
    )
for _n, _p in ((20, 10), (1000, 100)):
    use(f"PCA partial_fit: {_n:,} × {_p}", "IncrementalPCA")(
        lambda options, n=_n, p=_p: side_by_side(
            eigenspace.PCA(5), decomposition.IncrementalPCA(5), "partial_fit", data.factors(n, p)
        )
    )


def bare_race(n, p, k, dtype):
    X = data.factors(n, p, dtype)
    model = eigenspace.PCA(k).fit(X[:2000])
    basis = np.ascontiguousarray(model.components_.T)
    return Race(lambda: model.transform(X), lambda: X @ basis)


for _case in ((1_000_000, 128, 16, "float32"), (200_000, 768, 128, "float32"), (500_000, 50, 2, "float64"),
              (200_000, 200, 200, "float64"), (2400, 30_000, 150, "float64")):  # fmt: skip
    job("PCA transform: {:,} × {:,}, k = {}, {}".format(*_case), "X @ W alone", suite="products")(
        lambda options, case=_case: bare_race(*case)
    )


@job("PCA save and load: 300 × 30k", "pickle, unchecked", suite="products")
def stored(options):
    X, folder = data.factors(300, 30_000), tempfile.TemporaryDirectory()
    ours, peer = eigenspace.PCA().fit(X), decomposition.PCA().fit(X)

    def by_us():
        ours.save(path := Path(folder.name, "model.npz"))
        return eigenspace.load(path)

    def by_pickle():
        (path := Path(folder.name, "model.pickle")).write_bytes(pickle.dumps(peer))
        return pickle.loads(path.read_bytes())

    return Race(by_us, by_pickle)
