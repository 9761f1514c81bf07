from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import pairwise_kernels

from eigenspace import PCA, KernelPCA
from eigenspace.core import kernel_matrix, progress
from tests.reference import (
    assert_close,
    assert_close_up_to_sign,
    centered,
    orthogonal,
    peak_bytes,
    with_spreads,
)

X = with_spreads(90, [2, 1.3, 0.8, 0.5]) + 0.5
NEW = np.random.default_rng(1).normal(size=(12, 4))
KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid", "cosine"]
every_way = pytest.mark.parametrize(
    "way",
    [{"eigen_solver": "dense"}, {"eigen_solver": "krylov", "tol": 1e-12}, {"n_landmarks": 90}],
    ids=["dense", "krylov", "landmarks"],
)


def kernel(name, A, B, gamma=0.2):
    return pairwise_kernels(A, B, name, filter_params=True, gamma=gamma, degree=3, coef0=1)


def plain(K, new_rows, count, center=True):
    """Eigenvalues, training scores and new scores from the whole matrix."""
    if center:
        K, new_rows = centered(centered(K).T), centered((new_rows - K.mean(axis=0)).T).T
    values, vectors = np.linalg.eigh(K)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(count)])
    return values, vectors * np.sqrt(values), new_rows @ vectors / np.sqrt(values)


@pytest.fixture(autouse=True)
def _small_tiles(monkeypatch):
    monkeypatch.setattr(kernel_matrix, "TILE", 32)
    monkeypatch.setattr(kernel_matrix, "COPIED_TILE", 32)


@every_way
@pytest.mark.usefixtures("_threads_on_small_data")
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_kernel_and_route_equals_the_whole_matrix(way, name, center, form):
    model = KernelPCA(3, kernel=name, gamma=0.2, center=center, **way)
    if name == "sigmoid" and "n_landmarks" in way:
        with pytest.raises(ValueError, match="positive definite"):
            model.fit(X)
        return
    K = kernel(name, X, X)
    values, scores, new_scores = plain(K, kernel(name, NEW, X), 3, center)
    assert_close(model.fit_transform(form(X)), scores, 1e-8)
    assert_close(model.eigenvalues_, values)
    assert_close(model.transform(NEW), new_scores, 1e-6)
    assert_close(model.transform(sparse.csr_array(X)), scores, 1e-8)
    assert_close(model.mahalanobis(X).mean(), 3)
    K = centered(centered(K).T) if center else K
    assert_close(model.dual_coef_.T @ K @ model.dual_coef_, np.eye(3), 1e-8)
    if name != "sigmoid":
        assert_close(model.explained_variance_ratio_, values / K.trace(), 1e-8)
        assert_close(model.reconstruction_error(X), K.diagonal() - (scores**2).sum(axis=1), 1e-7)


@pytest.mark.parametrize("stored_tiles", [0, 3])
def test_tiles_that_do_not_fit_are_computed_again(monkeypatch, stored_tiles):
    monkeypatch.setattr(kernel_matrix, "STORED_BYTES", stored_tiles * 8 * 32**2)
    stages = set()
    with progress.reporting(lambda stage, done, total: stages.add((done, total))):
        model = KernelPCA(4, kernel="rbf", gamma=0.2, eigen_solver="krylov").fit(X)
    assert_close(model.eigenvalues_, plain(kernel("rbf", X, X), kernel("rbf", X, X), 4)[0])
    assert stages == {(done, 6) for done in range(1, 7)}


@every_way
def test_a_polynomial_kernel_is_pca_of_its_explicit_features(way):
    def features(A):
        A = np.column_stack([A * 0.2**0.5, np.ones(len(A))])
        return np.column_stack([A[:, i] * A[:, j] for i, j in product(range(5), repeat=2)])

    model, linear = (
        KernelPCA(6, kernel="poly", degree=2, gamma=0.2, **way).fit(X),
        PCA(6, ddof=0).fit(features(X)),
    )
    scores = linear.transform(features(NEW))
    assert_close_up_to_sign(model.transform(NEW), scores, 1e-8)
    assert_close(model.mahalanobis(NEW), (scores**2 / linear.explained_variance_).sum(axis=1), 1e-8)
    assert_close(model.reconstruction_error(NEW), linear.reconstruction_error(features(NEW)), 1e-8)


@given(st.sampled_from(["auto", "dense"]), st.sampled_from([1, 1e200, 1e-200]), st.sampled_from([0, 1e6]))
def test_the_linear_kernel_is_pca_at_any_size_and_offset(solver, size, offset):
    model, linear = KernelPCA(2, eigen_solver=solver).fit((X + offset) * size), PCA(2, ddof=0).fit(X)
    scores, expected = model.transform((NEW + offset) * size), linear.transform(NEW)
    assert_close_up_to_sign(scores / size, expected, 1e-8)
    assert_close(
        model.mahalanobis((NEW + offset) * size), (expected**2 / linear.explained_variance_).sum(axis=1), 1e-8
    )
    assert_close(model.inverse_transform(scores) / size - offset, linear.inverse_transform(expected), 1e-8)


@pytest.mark.parametrize("solver", ["auto", "dense", "krylov"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_default_keeps_the_rank(solver, dtype):
    data = (np.column_stack([X, X[:, 0] - X[:, 1]]) + 1000).astype(dtype)
    model = KernelPCA(eigen_solver=solver).fit(data)
    assert model.n_components_ == 4
    assert model.transform(data).dtype == dtype


@every_way
def test_a_share_picks_the_smallest_count_that_reaches_it(way):
    values = np.linalg.eigvalsh(centered(centered(kernel("rbf", X, X)).T))[::-1]
    expected = np.argmax(np.cumsum(values) >= 0.98 * values.sum()) + 1
    assert KernelPCA(0.98, kernel="rbf", gamma=0.2, **way).fit(X).n_components_ == expected


@pytest.mark.parametrize("solver", ["dense", "krylov"])
def test_precomputed_and_callable_kernels_equal_the_named_one(solver):
    expected = KernelPCA(3, kernel="rbf", gamma=0.2).fit(X).transform(NEW)
    K = kernel("rbf", X, X)
    K.flags.writeable = False
    given = KernelPCA(3, kernel="precomputed", eigen_solver=solver, tol=1e-12).fit(K)
    called = KernelPCA(3, kernel=lambda A, B: kernel("rbf", A, B), eigen_solver=solver, tol=1e-12).fit(X)
    assert_close(given.transform(kernel("rbf", NEW, X)), expected)
    assert_close(called.transform(NEW), expected)


@pytest.mark.parametrize("solver", ["dense", "krylov"])
def test_negative_eigenvalues_are_dropped(solver):
    basis = np.linalg.qr(centered(orthogonal(60)[:, :4]))[0]
    model = KernelPCA(3, kernel="precomputed", eigen_solver=solver).fit(basis * [4, 1, -2, -30] @ basis.T)
    assert_close(model.eigenvalues_, [4, 1, 0])
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)


@pytest.mark.parametrize("solver", ["dense", "krylov"])
def test_an_identity_kernel_has_tied_eigenvalues_and_orthonormal_scores(solver):
    scores = KernelPCA(20, kernel="rbf", gamma=1e9, eigen_solver=solver).fit_transform(X)
    assert_close(scores.T @ scores, np.eye(20))


@every_way
def test_components_past_the_rank_score_zero(way):
    model = KernelPCA(6, kernel="rbf", **way).fit(np.tile(X[:3], (30, 1)))
    assert model.eigenvalues_[1] > 0
    assert not model.transform(NEW)[:, 2:].any()
    assert_close(model.eigenvectors_.T @ model.eigenvectors_, np.eye(6))


@pytest.mark.parametrize(
    ("data", "gamma"),
    [
        (X.astype(np.float32), 1e-12),
        ((X + 8000).astype(np.float32), 0.2),
        (X + 1e8 * (np.arange(90) % 2)[:, None], 0.2),
    ],
    ids=["tiny gamma", "offset", "distant clusters"],
)
def test_the_rbf_kernel_does_not_cancel(data, gamma):
    K = np.expm1(-gamma * cdist(data, data, "sqeuclidean"))
    np.testing.assert_allclose(
        KernelPCA(4, kernel="rbf", gamma=gamma).fit(data).eigenvalues_, plain(K, K, 4)[0], 1e-9
    )


@pytest.mark.parametrize("size", [1, 1e200, 1e-200])
def test_the_median_gamma_makes_the_result_free_of_units(size):
    model = KernelPCA(2, kernel="rbf", gamma="median").fit(X * size)
    fixed = KernelPCA(2, kernel="rbf", gamma=1 / (2 * np.median(pdist(X) ** 2))).fit(X)
    assert_close(model.transform(NEW * size), fixed.transform(NEW))


def test_landmarks_report_what_they_leave_out_and_bound_the_error():
    data = with_spreads(1500, [1, 1, 1])
    exact = KernelPCA(5, kernel="rbf", gamma=0.5).fit(data)
    models = [KernelPCA(5, kernel="rbf", gamma=0.5, n_landmarks=count).fit(data) for count in (30, 300)]
    total = exact.explained_variance_[0] / exact.explained_variance_ratio_[0]
    assert models[1].trace_left_out_ < 1e-3 < models[0].trace_left_out_
    for model in models:
        shortfall = exact.explained_variance_ - model.explained_variance_
        assert (shortfall > 0).all()
        assert shortfall.sum() <= model.trace_left_out_ * total


def test_landmarks_find_a_small_distant_cluster():
    data = np.vstack([with_spreads(3000, [0.1, 0.1]), np.full((3, 2), 50.0)])
    assert KernelPCA(2, kernel="rbf", gamma=1, n_landmarks=25).fit(data).trace_left_out_ < 1e-4


def test_landmarks_never_hold_a_row_of_features_for_every_row():
    data = with_spreads(200_000, np.ones(8))
    assert (
        peak_bytes(lambda: KernelPCA(2, kernel="rbf", n_landmarks=100).fit(data)) < 200_000 * 100 * 8 * 0.75
    )


@pytest.mark.parametrize("way", [{}, {"n_landmarks": 90}])
def test_all_the_components_give_training_rows_back(way):
    model = KernelPCA(kernel="rbf", gamma=0.2, **way).fit(X)
    assert_close(model.inverse_transform(model.transform(X)), X, 1e-6)


def test_a_preimage_is_nearer_to_the_projection_than_any_training_row():
    model = KernelPCA(5, kernel="rbf", gamma=0.3).fit(X)
    targets = model.transform(NEW)

    def distances(rows):
        return cdist(targets, model.transform(rows), "sqeuclidean") + model.reconstruction_error(rows)

    assert (distances(model.inverse_transform(targets)).diagonal() <= distances(X).min(axis=1)).all()


def test_kernel_denoising_of_digits_beats_linear_pca():
    clean = load_digits().data / 16
    noisy = clean[1000:1100] + np.random.default_rng(0).normal(0, 0.25, (100, 64))
    models = KernelPCA(200, kernel="rbf", gamma=0.05), *(PCA(count) for count in (10, 20, 30))
    errors = [
        np.mean((m.fit(clean[:1000]).inverse_transform(m.transform(noisy)) - clean[1000:1100]) ** 2)
        for m in models
    ]
    assert errors[0] < min(errors[1:])


def test_a_model_does_not_change_with_the_callers_array():
    data = X.copy()
    model = KernelPCA(2, kernel="poly").fit(data)
    data[:] = 0
    assert_close(model.transform(X), KernelPCA(2, kernel="poly").fit_transform(X))


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"kernel": "precomputed"}, X, "must be square"),
        ({"kernel": "precomputed"}, np.eye(40) + np.eye(40, k=35), r"symmetric, but entry \(0, 35\)"),
        ({"kernel": "rbf", "gamma": 0}, X, "`gamma` must be a number above 0"),
        ({"kernel": "rbf", "gamma": "median"}, np.ones((5, 2)), "rows that differ"),
        ({"kernel": "gauss"}, X, "`kernel` must be one of"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, X, "returned NaN"),
        ({"kernel": lambda A, B: 1.0}, X, "two blocks of rows"),
        ({"kernel": lambda A, B: A @ B[:, ::-1].T + A[:, :1]}, X, "not symmetric"),
        (
            {"kernel": lambda A, B: np.cos(cdist(A, B) ** 2), "n_landmarks": 50, "n_components": 2},
            X,
            "semi-definite",
        ),
        ({"kernel": "poly"}, X * 1e150, "overflows"),
        ({"n_components": 91}, X, "at most 90"),
        ({"n_components": 9, "n_landmarks": 5}, X, "n_landmarks=5"),
        ({"kernel": "rbf"}, np.broadcast_to(1.0, (200_000, 2)), r"1,600 GB .*`n_components`"),
        ({"n_components": 2, "eigen_solver": "dense"}, np.broadcast_to(1.0, (900_000, 2)), "GB of memory"),
        ({}, np.ones((5, 2)), "no variance"),
    ],
)
def test_fits_that_cannot_work_are_named(options, data, message):
    with pytest.raises(ValueError, match=message):
        KernelPCA(**options).fit(data)


def test_questions_that_a_model_cannot_answer_are_named(tmp_path):
    given, called = (
        KernelPCA(2, kernel="precomputed").fit(X @ X.T),
        KernelPCA(2, kernel=lambda A, B: A @ B.T).fit(X),
    )
    laplacian = KernelPCA(2, kernel="laplacian").fit(X)
    for call, argument, message in (
        (given.transform, NEW, "one column for each training row"),
        (given.reconstruction_error, NEW @ X.T, r"needs k\(x, x\)"),
        (laplacian.inverse_transform, NEW[:, :2], "only the linear and rbf"),
        (laplacian.transform, np.where(NEW > 1, np.inf, NEW), "is infinite"),
        (called.save, tmp_path / "model.npz", "cannot save `kernel`"),
    ):
        with pytest.raises(ValueError, match=message):
            call(argument)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wanted", [3, 0.5])
def test_shares_of_an_indefinite_kernel_do_not_depend_on_the_solver(wanted):
    rows = np.random.default_rng(0).normal(size=(300, 20))
    dense, krylov = (
        KernelPCA(wanted, kernel="sigmoid", gamma=0.5, eigen_solver=solver).fit(rows)
        for solver in ("dense", "krylov")
    )
    assert_close(krylov.explained_variance_ratio_, dense.explained_variance_ratio_, 1e-7)


def test_what_would_give_meaningless_scores_is_refused():
    rows = np.random.default_rng(0).random((50, 6))
    with pytest.raises(ValueError, match="distances"):
        KernelPCA(2, kernel="precomputed").fit(np.linalg.norm(rows[:, None] - rows, axis=2))
    with pytest.raises(ValueError, match="raise `n_landmarks`"):
        KernelPCA(0.99, kernel="rbf", gamma=5, n_landmarks=5).fit(rows)
    with pytest.raises(ValueError, match="fractional power"):
        KernelPCA(2, kernel="poly", degree=1.5).fit(rows).transform(-100 * rows)
    with pytest.raises(ValueError, match="two blocks of rows"):
        KernelPCA(2, kernel=np.dot).fit(rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 1e5])
@pytest.mark.parametrize("center", [True, False])
def test_the_cosine_kernel_of_tall_rows_is_pca_of_their_directions(form, offset, center):
    def directions(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    model = KernelPCA(3, kernel="cosine", center=center).fit(form(X + offset))
    linear = PCA(3, ddof=0, center=center).fit(directions(X + offset))
    assert (model.eigen_solver_, model.trace_left_out_) == ("covariance_eigh", 0)
    np.testing.assert_allclose(model.explained_variance_ratio_, linear.explained_variance_ratio_, 1e-7)
    assert_close_up_to_sign(model.transform(NEW + offset), linear.transform(directions(NEW + offset)), 1e-7)


@pytest.mark.parametrize("offset", [1e3, 1e5, 1e6, 1e8])
def test_an_uncentred_linear_kernel_keeps_its_small_components_beside_a_large_mean(offset):
    model = KernelPCA(3, center=False).fit(X + offset)
    np.testing.assert_allclose(model.eigenvalues_, np.linalg.svdvals(X + offset)[:3] ** 2, 1e-6)


def test_every_component_of_a_tall_linear_problem_is_given():
    assert KernelPCA().fit(np.random.default_rng(0).normal(size=(12_000, 3))).n_components_ == 3
