"""Sizes that are refused at once."""

import os
from functools import cache

from eigenspace.core.cgroups import read_memory_limits

# LAPACK's symmetric eigensolver overflows the size of its workspace from order 32,767.
LARGEST_ORDER = 32_766
# A sparse or kernel problem above this order gives only its leading components.
LARGEST_WHOLE_SPECTRUM = 10_000
# Where the system does not say how much memory there is.
ASSUMED_MEMORY = 64e9
# A symmetric eigenproblem holds its matrix, the moments behind it, the vectors and LAPACK's workspace.
EIGENPROBLEM_COPIES = 6


@cache
def memory() -> float:
    """The machine's memory in bytes, or the lowest cgroup limit on this process."""
    is_known = hasattr(os, "sysconf")
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if is_known else ASSUMED_MEMORY
    return min([physical, *read_memory_limits()])


def largest_order() -> int:
    """Of a dense eigenproblem on this machine."""
    return min(LARGEST_ORDER, int((memory() / EIGENPROBLEM_COPIES / 8) ** 0.5))


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.{0 if n_bytes >= 1e10 else 1}f} GB"


def eigenproblem_size(order: int) -> str:
    return _gigabytes(EIGENPROBLEM_COPIES * 8 * order**2)


def check_order(order: int) -> None:
    if order > largest_order():
        raise ValueError(
            f"this needs a {order:,} × {order:,} matrix and {eigenproblem_size(order)} of memory to solve "
            f"it, and the limit here is order {largest_order():,}; use fewer columns, "
            "or fit all the rows at once with a small `n_components`"
        )


def check_count(count: int | None, n: int | None, p: int) -> None:
    most = p if n is None else min(n, p)
    if count is not None and count > most:
        shape = f"{p} feature(s) (columns)" if most == p else f"{n} sample(s) (rows)"
        raise ValueError(f"`n_components={count}` is too many: data with {shape} has at most {most}")


def check_memory(needed: float, job: str, way_out: str) -> None:
    if needed > memory():
        raise ValueError(
            f"{job} would need {_gigabytes(needed)} of memory, and there are {_gigabytes(memory())}; "
            f"{way_out}"
        )
