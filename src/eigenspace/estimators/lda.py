"""The LDA estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from eigenspace.core.backend import Array, Native, as_numpy
from eigenspace.core.errors import BadValueError
from eigenspace.core.limits import check_memory
from eigenspace.core.moments import Moments
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import Rows
from eigenspace.core.threads import pieces
from eigenspace.estimators import parameters
from eigenspace.estimators.inputs import check_length
from eigenspace.estimators.lazy import by_blocks
from eigenspace.estimators.priors import KeyedPriors, check_priors
from eigenspace.estimators.supervised import SupervisedModel
from eigenspace.estimators.targets import Target, as_labels, get_weighted_classes
from eigenspace.methods.lda import ClassMoments, Discriminants, lda
from eigenspace.methods.lda_left_out import BLOCK_ENTRIES


class LinearDiscriminantAnalysis(ClassifierMixin, SupervisedModel[Discriminants]):
    """Fisher's linear discriminants, as a projection and as a classifier.

    Parameters
    ----------
    n_components : int or None
        How many discriminants `transform` gives, up to one less than the classes. The classifier uses all.
    priors : array, mapping, pandas Series or None
        A probability for each class, in sorted order or by label. By default, their shares of the rows.
        The keys of a mapping or a Series must be the labels.
    shrinkage : float, "auto" or None
        From 0 to 1: how far the within-class correlations are pulled towards 0. None means "auto" where
        the rows less the classes are fewer than the varying columns, and otherwise 0.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from eigenspace import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearDiscriminantAnalysis().fit(X, y).score(X, y)
    0.98
    """

    _result_type = Discriminants

    def __init__(
        self, *, n_components: int | None = None, priors: Any = None, shrinkage: float | str | None = None
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.shrinkage = shrinkage

    def _method(self) -> Callable[[Any], Discriminants]:
        shrinkage: Any = self.shrinkage
        if isinstance(shrinkage, str):
            parameters.choice("shrinkage", shrinkage, ["auto"])
        elif shrinkage is not None:
            shrinkage = parameters.number("shrinkage", shrinkage or 0, 0, 1)
        # `_bind_method` passes keyed priors, once the classes are known.
        priors = None if self.priors is None else check_priors(self.priors)
        return partial(
            lda,
            count=None if self.n_components is None else parameters.count("n_components", self.n_components),
            priors=None if isinstance(priors, KeyedPriors) else priors,
            shrinkage=shrinkage,
        )

    def _check_keyed_priors(self) -> KeyedPriors | None:
        priors = check_priors(self.priors) if hasattr(self.priors, "items") else None
        return priors if isinstance(priors, KeyedPriors) else None

    def _bind_method(
        self, method: Callable[..., Discriminants], source: Any, target: Target | None
    ) -> Callable[[], Discriminants]:
        if target is None or target.classes is None or (priors := self._check_keyed_priors()) is None:
            return super()._bind_method(method, source, target)
        present = get_weighted_classes(source.moments if isinstance(source, ClassMoments) else source, target)
        # In a stream, a key's class may still come in a later block.
        priors.check_keys(target.classes, present, allow_unknown=True)
        return partial(_fit_with_keyed_priors, partial(method, source), priors, target.classes, present)

    def _source(self, moments: Moments, target: Target | None, rows: Rows | None = None) -> ClassMoments:
        return ClassMoments(moments, rows)

    def _training(self, rows: Rows, y: Any) -> tuple[Rows, Target]:
        return as_labels(y, rows)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, classes: Any = None) -> Self:
        """Add rows. New classes may come at any time; with `classes`, labels outside them are refused."""
        if (
            classes is not None
            and y is not None
            and len(strays := np.setdiff1d(as_numpy(y), as_numpy(classes)))
        ):
            raise ValueError(f"y holds the label {strays[0]}, which is not among `classes`")
        if classes is not None and (priors := self._check_keyed_priors()):
            priors.check_keys(as_numpy(classes), required=np.empty(0))
        return super().partial_fit(X, y, sample_weight)

    def _from_odds(self, X: Any, finish: Callable[[Array], Array], *, linear: bool = False) -> Native:
        """A function of the log odds, on X's device unless it gives text."""
        rows = self._rows_like_training(X)
        result = _map_log_odds(self._result, rows, finish, linear=linear)
        return rows.matrix.operand(result) if result.dtype.kind in "biuf" else result

    @by_blocks
    def predict(self, X: Any) -> Native:
        """The most probable class of each row."""
        return self._from_odds(X, lambda odds: self.classes_[odds.argmax(axis=1)])

    @by_blocks
    def predict_proba(self, X: Any) -> Native:
        """(n, g) The posterior probability of each class."""
        return self._from_odds(X, partial(_along_rows, softmax))

    @by_blocks
    def predict_log_proba(self, X: Any) -> Native:
        """(n, g) Their logarithms, which stay finite where the probabilities round to 0."""
        return self._from_odds(X, partial(_along_rows, log_softmax))

    @by_blocks
    def decision_function(self, X: Any) -> Native:
        """X @ coef_.T + intercept_. With two classes it is flat: the log odds of the second."""
        return self._from_odds(
            X, lambda odds: odds[:, 1] - odds[:, 0] if odds.shape[1] == 2 else odds, linear=True
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted rightly."""
        return self._judged(_accuracy, X, y, sample_weight)

    @property
    def classes_(self) -> Array:
        """(g,) The sorted labels that have any weight."""
        assert self._target.classes is not None
        moments = self._fitted.moments
        return self._target.classes[self._result.present if moments is None else moments.weights > 0]

    @property
    def class_counts_(self) -> Array:
        """(g,) The rows, or the total weight, of each class."""
        return self._result.class_weights

    @property
    def priors_(self) -> Array:
        """(g,) The priors that were used."""
        return self._result.priors

    @property
    def means_(self) -> Array:
        """(g, p) The mean of each class."""
        return self._result.means

    @property
    def scalings_(self) -> Array:
        """(p, k) The scores are (X − priors_ @ means_) @ scalings_, of variance 1 within classes."""
        return self._result.projection.basis

    @property
    def loadings_(self) -> Array | None:
        """(p, k) The correlations of the columns with the discriminants, within classes."""
        return self._result.projection.loadings

    @property
    def eigenvalues_(self) -> Array:
        """(k,) Each discriminant's variance between classes over that within them."""
        return self._result.eigenvalues[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,) Each eigenvalue's share of the sum of them all."""
        return self.eigenvalues_ * reciprocal(self._result.eigenvalues.sum(keepdims=True))

    @property
    def shrinkage_(self) -> float:
        """The shrinkage that was used."""
        return self._result.shrinkage

    @property
    def coef_(self) -> Array:
        """(g, p) The slopes of `decision_function`; with two classes, one row."""
        return _against_first(self._result.coef)

    @property
    def intercept_(self) -> Array:
        """(g,) Its intercepts; with two classes, one."""
        return _against_first(self._result.intercept)


def _fit_with_keyed_priors(
    fit: Callable[..., Discriminants], priors: KeyedPriors, classes: Array, present: Array
) -> Discriminants:
    priors.check_keys(classes, present)
    return fit(priors=priors.select(present))


def _map_log_odds(
    result: Discriminants, rows: Rows, finish: Callable[[Array], Array], *, linear: bool
) -> Array:
    """Apply `finish` to the log odds in blocks of rows, so that only its result grows with the row count."""
    n_rows, n_classes = rows.shape[0], len(result.priors)
    if n_rows * n_classes <= BLOCK_ENTRIES:
        return finish(result.log_odds(rows, linear=linear))
    output: Array | None = None
    for span in pieces(slice(0, n_rows), BLOCK_ENTRIES // n_classes):
        try:
            block = finish(result.log_odds(rows.select(span), linear=linear))
        except BadValueError as error:
            raise error.moved(span.start, 0, 0) from None
        if output is None:
            job = f"a result of {n_rows:,} × {block[:1].size:,}"
            check_memory(n_rows * block[:1].nbytes, job, "pass the rows in blocks")
            output = np.empty_like(block, shape=(n_rows, *block.shape[1:]))
        output[span] = block
    assert output is not None
    return output


def _along_rows(function: Callable[..., Array], odds: Array) -> Array:
    # Stored by column, short rows are several times quicker to add up.
    return function(np.asfortranarray(odds) if odds.shape[1] < len(odds) else odds, axis=1)


def _accuracy(labels: Array, predicted: Array, sample_weight: Array | None) -> float:
    """Unlike scikit-learn's, it takes every kind of label that `fit` does."""
    check_length(labels.size, len(predicted), "y")
    if (labels.dtype.kind in "biuf") != (
        predicted.dtype.kind in "biuf"
    ) and "O" not in labels.dtype.char + predicted.dtype.char:
        raise ValueError(f"y holds labels such as {labels.flat[0]}, of another type than the classes")
    return float(np.average(labels.ravel() == predicted, weights=sample_weight))


def _against_first(by_class: Array) -> Array:
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class
