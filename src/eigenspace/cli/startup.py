"""A quicker start for the command's own process, where imports are most of a small job's time.

Importing scikit-learn's base classes also imports scipy.stats, and pandas where it is installed. Those two
take longer than all the rest, and most commands use neither.
"""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_POSTPONED = ("scipy.stats", "sklearn.model_selection")
# SciPy copies every name in NumPy, which would import these, and pytest with the first.
_POSTPONED_IN_NUMPY = ("testing", "f2py")
# Once one of these is imported, pandas can be too. Dask compares its version with the workers'.
_MAY_USE_PANDAS = ("anndata", "dask", "cupy", "torch")
# Collecting garbage among the imports would be a fifth of a small job.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def trim_imports() -> None:
    """It changes the whole process, so only the entry point may call it."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.meta_path[:0] = [_WithoutPandas(), _BeforeSciPy()]
    for name in _POSTPONED:
        sys.modules.setdefault(name, _Postponed(name))


class _WithoutPandas:
    """pandas is not a dependency, so scikit-learn and pyarrow may go on as if it were not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas" and not any(user in sys.modules for user in _MAY_USE_PANDAS):
            raise ModuleNotFoundError("No module named 'pandas'", name=name)


class _BeforeSciPy:
    """Waiting for SciPy's import spares `--help` that of NumPy."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        for part in _POSTPONED_IN_NUMPY if name == "scipy" else ():
            vars(import_module("numpy")).setdefault(part, _Postponed(f"numpy.{part}"))


class _Postponed(ModuleType):
    """Stands in for a module until something in it is used.

    importlib's LazyLoader will not do: it needs the parent imported, and an `import` statement sets it off.
    """

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__file__":
            # `inspect` asks every module for this.
            raise AttributeError(attribute)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)
