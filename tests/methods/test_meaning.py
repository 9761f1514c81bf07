"""What the components mean: cos², contributions, varimax and the likelihood."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from eigenspace import PCA
from tests.reference import assert_close, centered, orthogonal, related

X = related(80, 6, 1)[0] * np.arange(1, 7)


@pytest.mark.parametrize("scale", [False, True])
def test_cos2_of_a_column_is_its_squared_correlation_with_the_scores(scale):
    model = PCA(3, scale=scale).fit(X)
    assert_close(model.variable_cos2_, np.corrcoef(X.T, model.transform(X).T)[:6, 6:] ** 2)
    assert_close(model.variable_contributions_, 100 * model.loadings_**2 / model.explained_variance_)


def test_cos2_of_a_row_is_the_share_of_its_squared_length():
    model = PCA(2).fit(X)
    assert_close(model.cos2(X), model.transform(X) ** 2 / (centered(X) ** 2).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("normalize", [False, True])
def test_no_rotation_has_a_larger_varimax_criterion(normalize):
    model = PCA(3, scale=True).fit(X)
    turned = model.varimax(normalize=normalize)
    assert_close(turned.rotation.T @ turned.rotation, np.eye(3))
    assert_close(turned.loadings, model.loadings_ @ turned.rotation)
    rows = turned.loadings / (np.linalg.norm(turned.loadings, axis=1, keepdims=True) if normalize else 1)
    others = [((rows @ orthogonal(3, seed)) ** 2).var(axis=0).sum() for seed in range(300)]
    assert (rows**2).var(axis=0).sum() >= max(others)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("count", [2, 6])
def test_the_likelihood_is_that_of_the_normal_model(count, scale):
    model = PCA(count, scale=scale).fit(X)
    noise = model.noise_variance_
    covariance = model.components_.T * (
        model.explained_variance_ - noise
    ) @ model.components_ + noise * np.eye(6)
    expected = multivariate_normal(model.mean_, covariance * np.outer(model.scale_, model.scale_)).logpdf(X)
    assert_close(model.score_samples(X), expected)
    assert_close(model.score(X), expected.mean())


def test_a_singular_model_has_no_likelihood():
    with pytest.raises(ValueError, match="singular"):
        PCA().fit(X[:4]).score(X)
