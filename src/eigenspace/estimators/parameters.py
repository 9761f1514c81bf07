"""Checks of the parameters that several estimators share."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from eigenspace.core.routes.request import Request


def _refusal(name: str, value: Any, expected: str) -> ValueError:
    return ValueError(f"`{name}` must be {expected}, not {value!r}")


def is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool) and int(value) >= least


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, value, "True or False")
    return bool(value)


def number(name: str, value: Any, least: float = 0, most: float = inf, *, strict: bool = False) -> float:
    """A finite number from `least` to `most`; with `strict`, between them."""
    if isinstance(value, (int, float, Real)) and not isinstance(value, bool):
        real = float(value)
        if least < real < most or (real in (least, most) and abs(real) < inf and not strict):
            return real
    if least == -inf:
        raise _refusal(name, value, "a finite number")
    if most == inf:
        raise _refusal(name, value, f"a number {'above' if strict else 'of at least'} {least:g}")
    raise _refusal(name, value, f"a number between {least:g} and {most:g}")


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    nearest = get_close_matches(str(value).lower(), options, n=1)
    hint = f'; did you mean "{nearest[0]}"?' if nearest else ""
    raise ValueError(f"{_refusal(name, value, 'one of ' + ', '.join(options))}{hint}")


def seed(value: Any) -> int | None:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes(value.bytes(4))
    if value is not None and not is_count(value, 0):
        raise _refusal("random_state", value, "a whole number from 0 up, a NumPy generator or None")
    return None if value is None else int(value)


def count(name: str, value: Any) -> int:
    if not is_count(value):
        raise _refusal(name, value, "a whole number from 1 up")
    return int(value)


def components(value: Any, solver: str = "auto", tol: float | None = None, seed: int | None = 0) -> Request:
    if value is None or is_count(value):
        return Request(None if value is None else int(value), None, solver, tol, seed)
    if isinstance(value, Real) and 0 < float(value) < 1:
        return Request(None, float(value), solver, tol, seed)
    raise _refusal("n_components", value, "a count from 1 up, or a share of the variance between 0 and 1")


def solver_request(
    n_components: Any, name: str, solver: Any, solvers: Mapping[str, str], tol: Any, random_state: Any
) -> Request:
    tol = None if tol is None else number("tol", tol, 0, 1)
    return components(n_components, solvers[choice(name, solver, solvers)], tol, seed(random_state))
