"""Textbook versions of the methods in extended precision, which never form a covariance matrix."""

from itertools import combinations

import numpy as np

LONG = np.longdouble
IS_AVAILABLE = np.finfo(LONG).eps < 1e-18


def center(X):
    X = np.asarray(X, LONG)
    X = X - X.mean(axis=0)
    return X - X.mean(axis=0)


def compute_deviations(X):
    return np.sqrt((center(X) ** 2).sum(axis=0) / (len(X) - 1))


def compute_svd(matrix):
    """Return U, s and V with matrix = U·diag(s)·Vᵀ, by one-sided Jacobi, which is accurate in any units."""
    n, p = matrix.shape
    if n < p:
        return compute_svd(matrix.T)[::-1]
    columns = np.hstack([matrix.T.astype(LONG), np.eye(p, dtype=LONG)])
    for _ in range(60):
        is_converged = True
        for i, j in combinations(range(p), 2):
            a, b = columns[i, :n], columns[j, :n]
            first, second, inner = a @ a, b @ b, a @ b
            if inner * inner > 1e-36 * first * second and min(first, second) > 1e-70 * max(first, second):
                zeta, is_converged = (second - first) / (2 * inner), False
                tangent = np.copysign(1, zeta) / (abs(zeta) + np.hypot(1, zeta))
                columns[[i, j]] = (
                    np.array([[1, -tangent], [tangent, 1]]) @ columns[[i, j]] / np.hypot(1, tangent)
                )
        if is_converged:
            break
    values = np.sqrt((columns[:, :n] ** 2).sum(axis=1))
    order = np.argsort(-values)
    values, columns = values[order], columns[order]
    return columns[:, :n].T / np.where(values > 0, values, 1), values, columns[:, n:].T


def compute_pca(X, scale=False):
    """Return the variances that centring leaves, and their scores."""
    left, values, _ = compute_svd(center(X) / (compute_deviations(X) if scale else 1))
    rank = min(len(X) - 1, X.shape[1])
    return values[:rank] ** 2 / (len(X) - 1), (left * values)[:, :rank]


def compute_zca_scores(X, scale=False):
    left, _, right = compute_svd(center(X) / (compute_deviations(X) if scale else 1))
    rank = min(len(X) - 1, X.shape[1])
    return left[:, :rank] @ right[:, :rank].T * np.sqrt(LONG(len(X) - 1))


def compute_cholesky_scores(X):
    """Gram–Schmidt from the last column to the first, applied twice."""
    scores = center(X)
    for j in 2 * [*reversed(range(X.shape[1]))]:
        scores[:, j] -= scores[:, j + 1 :] @ (scores[:, j] @ scores[:, j + 1 :])
        scores[:, j] /= np.sqrt(scores[:, j] @ scores[:, j])
    return scores * np.sqrt(LONG(len(X) - 1))


def compute_kernel_variances(X, gamma):
    """For the RBF kernel, with divisor n."""
    X = np.asarray(X, LONG)
    kernel = np.expm1(-gamma * ((X[:, None] - X) ** 2).sum(axis=2))
    return compute_svd(center(center(kernel).T))[1] / len(X)


def compute_lda(X, labels, shrinkage=0):
    """Return Fisher's eigenvalues, and the posteriors of the rows."""
    X, priors = center(X), np.bincount(labels) / LONG(len(labels))
    means = np.array([X[labels == label].mean(axis=0) for label in range(len(priors))])
    deviations = np.sqrt(((X - means[labels]) ** 2).mean(axis=0))
    X, means = X / deviations, means / deviations
    residuals = (X - means[labels]) * np.sqrt((1 - LONG(shrinkage)) / len(X))
    _, values, right = compute_svd(np.vstack([residuals, np.sqrt(LONG(shrinkage)) * np.eye(X.shape[1])]))
    X, means = X @ right / values, means @ right / values
    eigenvalues = compute_svd(np.sqrt(priors)[:, None] * means)[1][: len(priors) - 1] ** 2
    log_odds = np.log(priors) - ((X[:, None] - means) ** 2).sum(axis=2) / 2
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    return eigenvalues, odds / odds.sum(axis=1, keepdims=True)


def compute_canonical_correlations(X, Y):
    return compute_svd(compute_svd(center(X))[0].T @ compute_svd(center(Y))[0])[1]


def compute_pls_covariances(X, Y, scale):
    A, B = (center(view) / (compute_deviations(view) if scale else 1) for view in (X, Y))
    return compute_svd(A.T @ B / (len(X) - 1))[1]


def predict_pls(X, Y, new, n_components, scale):
    """Return the NIPALS predictions (k, m, q) of the `new` rows with 1, 2, ... components."""
    x_scale, y_scale = (compute_deviations(view) if scale else 1 for view in (X, Y))
    A, B, terms = center(X) / x_scale, center(Y) / y_scale, []
    new = (new - np.asarray(X, LONG).mean(axis=0)) / x_scale
    for _ in range(n_components):
        weights = compute_svd(A.T @ B)[0][:, 0]
        scores, new_scores = A @ weights, new @ weights
        loadings, slopes = scores @ A / (scores @ scores), scores @ B / (scores @ scores)
        A, B = A - np.outer(scores, loadings), B - np.outer(scores, slopes)
        new = new - np.outer(new_scores, loadings)
        terms.append(np.outer(new_scores, slopes))
    return np.cumsum(terms, axis=0) * y_scale + np.asarray(Y, LONG).mean(axis=0)
