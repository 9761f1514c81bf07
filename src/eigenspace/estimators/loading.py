"""Reading a model back."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

import eigenspace
from eigenspace.estimators.base import Model
from eigenspace.estimators.fitted_parameters import find_library_class
from eigenspace.io.model_file import ModelFile, wrap_model_errors


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `model.save(path)` wrote. Loading runs no code from the file.

    A subclass is restored if the program has already defined it. Otherwise its base class is returned.
    """
    file = ModelFile.read(path)
    name, subclass = file.header.get("class"), file.header.get("subclass")
    kind: Any = getattr(eigenspace, name) if name in eigenspace.__all__ else None
    kind = kind if isinstance(kind, type) and issubclass(kind, Model) else None
    with wrap_model_errors(path):
        if subclass is not None:
            name = subclass["class"]
            kind = _find_subclass(kind or Model, name, subclass["module"]) or kind
        model = None if kind is None else kind._from_file(file)
    if model is None and subclass is not None:
        raise ValueError(f"{path} holds a {name!r} model; define or import that class before loading it")
    if model is None:
        raise ValueError(
            f"{path} holds a {name!r} model, which this eigenspace does not have; upgrade eigenspace"
        )
    if subclass is not None and kind is find_library_class(kind):
        warnings.warn(
            f"{path} was saved from the subclass {name!r}, which is not defined here, so it is loaded as "
            f"{type(model).__name__} without the subclass's overrides",
            stacklevel=2,
        )
    return model


def _find_subclass(base: Any, name: str, module: str) -> Any:
    """Prefer the latest definition in `module`. A class saved from __main__ may now be in another module."""
    candidates = [
        subclass
        for subclass in _walk_subclasses(base)
        if subclass.__name__ == name and subclass is not find_library_class(subclass)
    ]
    return max(reversed(candidates), key=lambda subclass: subclass.__module__ == module, default=None)


def _walk_subclasses(base: Any) -> Iterator[Any]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _walk_subclasses(subclass)
