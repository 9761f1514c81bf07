"""What all estimators share: scikit-learn's contract, the names of columns, and saving."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.exceptions import NotFittedError

from eigenspace.core.backend import Array
from eigenspace.core.moments import Moments
from eigenspace.core.rows import Rows
from eigenspace.estimators.fitted_parameters import (
    find_library_class,
    get_parameter_defaults,
    snapshot_parameters,
)
from eigenspace.estimators.inputs import are_names_equal, as_rows, check_names
from eigenspace.estimators.stored_parameters import decode_parameters, encode_parameters
from eigenspace.estimators.targets import Target
from eigenspace.io.model_file import ModelFile, from_arrays, to_arrays


@dataclass
class Solution[Result]:
    """A result, or the moments and the function that will give it on first use."""

    result: Result | None
    target: Target | None = None
    moments: Moments | None = None
    solve: Callable[[], Result] | None = None
    _is_sealed = False

    def __getstate__(self) -> dict[str, Any]:
        # Copies of read-only arrays can be written to.
        return vars(self) | {"_is_sealed": False}

    def get(self) -> Result:
        if self.result is None:
            assert self.solve is not None
            try:
                self.result = self.solve()
            except ValueError as error:
                # Also an AttributeError, so that looking a model over, as notebooks do, never fails.
                raise NotFittedError(f"the rows so far give no model: {error}") from None
        if not self._is_sealed:
            _seal(self.result)
            self._is_sealed = True
        return self.result


def _seal(record: Any) -> None:
    """Attributes are views of the result. An edit would reach only some of what follows from them."""
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        elif is_dataclass(value):
            _seal(value)


class Model[Result](ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """An estimator whose whole fitted state is one frozen result."""

    _result_type: ClassVar[type]
    _solution: Solution[Result]
    _fitted_parameters: dict[str, Any]
    n_features_in_: int
    feature_names_in_: Array

    def _method(self) -> Callable[[Any], Result]:
        """Check the parameters, and give the function that fits with them."""
        raise NotImplementedError

    def _bind_method(
        self, method: Callable[[Any], Result], source: Any, target: Target | None
    ) -> Callable[[], Result]:
        """Bind the result of `_method` to its data, and check the parameters that depend on `target`."""
        return partial(method, source)

    def __sklearn_is_fitted__(self) -> bool:
        return "_solution" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _fitted(self) -> Solution[Result]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call `fit` first")
        return self._solution

    @property
    def _result(self) -> Result:
        return self._fitted.get()

    @property
    def _names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if "feature_names_in_" in vars(self) else None

    def _keep(self, solution: Solution[Result], width: int, names: Sequence[str] | None) -> Self:
        """The only step that changes a model, so a fit that fails leaves it as it was."""
        self._fitted_parameters = snapshot_parameters(self)
        self._solution, self.n_features_in_ = solution, width
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _copy_as_fitted(self) -> Self:
        """Return a shallow copy whose parameters are those of the fit, whatever was set since."""
        _ = self._fitted
        model = copy(self)
        model.__dict__.update(self._fitted_parameters)
        return model

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the scores. `input_features` is only checked against the training columns."""
        if input_features is not None and (known := self._names) and len(input_features) == len(known):
            names = list(map(str, input_features))
            # scikit-learn ignores column names that are not strings, and passes x0, x1, ... for them.
            if are_names_equal(known, names) or all(re.fullmatch(r"x\d+", name) for name in names):
                input_features = None
        return super().get_feature_names_out(input_features)

    def _rows_like_training(self, X: Any) -> Rows:
        _ = self._fitted
        rows = as_rows(X)
        self._check_columns(rows.shape[1], rows.names)
        return rows

    def _check_columns(self, width: int, names: Sequence[str] | None) -> None:
        kind, known = type(self).__name__, self._names
        if known is not None and names is not None:
            check_names(known, names)
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {kind} is expecting {self.n_features_in_} features as input"
            )
        if known is None and names is not None:
            warnings.warn(f"X has feature names, but {kind} was fitted without feature names", stacklevel=4)
        elif known is not None and names is None:
            warnings.warn(
                f"X does not have valid feature names, but {kind} was fitted with feature names", stacklevel=4
            )

    def _scores(self, scores: Any, width: int) -> Rows:
        rows = as_rows(scores, role="the table of scores")
        if rows.shape[1] != width:
            raise ValueError(
                f"the scores have {rows.shape[1]} columns, but this {type(self).__name__} gives {width}"
            )
        if rows.names is not None and sorted(rows.names) == sorted(names := self.get_feature_names_out()):
            check_names(names, rows.names, rows.role)
        return rows

    def _source(self, moments: Moments, target: Target | None, rows: Rows | None = None) -> Any:
        """Kept moments as the method takes them, with their `rows` if those can be read again."""
        return moments

    def _deferred(self, moments: Moments, target: Target | None) -> Solution[Result]:
        solve = self._bind_method(self._method(), self._source(moments, target), target)
        return Solution(None, target, moments, solve)

    def _unfitted_copy(self) -> Self:
        model: Self = clone(self)
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to an .npz file, which `eigenspace.load` reads. It holds arrays and no code."""
        solution = self._fitted
        arrays: dict[str, Array] = {}
        for prefix, record in (("moments.", solution.moments), ("target.", solution.target)):
            if record is not None:
                arrays |= to_arrays(record, prefix)
        try:
            arrays |= to_arrays(solution.get())
        except ValueError:
            # A shard too small to solve is still worth keeping for a merge.
            if solution.moments is None:
                raise
        model_class = type(self)
        header = {
            **self._encode_constructor(find_library_class(model_class)),
            "n_features": self.n_features_in_,
            "features": self._names,
            "solved": solution.result is not None,
            "output": getattr(self, "_sklearn_output_config", {}).get("transform"),
        }
        if model_class is not find_library_class(model_class):
            header["subclass"] = {"module": model_class.__module__, **self._encode_constructor(model_class)}
        ModelFile(header, arrays).write(path)

    def _encode_constructor(self, model_class: type) -> dict[str, Any]:
        model = self._copy_as_fitted()
        parameters = {name: getattr(model, name) for name in get_parameter_defaults(model_class)}
        return {"class": model_class.__name__, **encode_parameters(parameters)}

    @classmethod
    def _from_file(cls, file: ModelFile) -> Self:
        header, arrays = file.header, file.arrays
        parameters = decode_parameters(header)
        if "subclass" in header and cls is not find_library_class(cls):
            model = cls(**decode_parameters(header["subclass"]))
            model.__dict__.update(parameters)
        else:
            model = cls(**parameters)
        width, names = int(header["n_features"]), header["features"]
        if names is not None and len(names) != width:
            raise ValueError(f"it names {len(names)} of its {width} columns")
        target = from_arrays(Target, arrays, {}, "target.") if "target.width" in arrays else None
        solution: Solution[Result] = Solution(None, target)
        if not header["solved"] or "moments.scatter" in arrays:
            joint = {"p": width + (0 if target is None else target.width)}
            solution = model._deferred(from_arrays(Moments, arrays, joint, "moments."), target)
        if header["solved"]:
            solution.result = from_arrays(cls._result_type, arrays, {"p": width})
        model.set_output(transform=header["output"])
        return model._keep(solution, width, names)
