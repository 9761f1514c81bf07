"""Memory limits of Linux control groups, as containers, systemd and Slurm set them."""

import os
import re
from collections.abc import Iterator

# The limit's file name for each filesystem type: version 1, then version 2.
LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}


def read_memory_limits(process_directory: str = "/proc/self") -> list[int]:
    """Return the limits in bytes of the process's cgroups and of all their visible ancestors."""
    values = [line for path in _find_limit_files(process_directory) for line in _read_lines(path)]
    # Version 2 writes "max" for no limit.
    return [int(value) for value in values if value.isdecimal()]


def _find_limit_files(process_directory: str) -> Iterator[str]:
    cgroup_paths = {}
    for line in _read_lines(f"{process_directory}/cgroup"):
        hierarchy_id, controllers, path = line.split(":", 2)
        if hierarchy_id == "0" or "memory" in controllers.split(","):
            cgroup_paths["cgroup2" if hierarchy_id == "0" else "cgroup"] = path
    for line in _read_lines(f"{process_directory}/mountinfo"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem, *_, options = filesystem_fields.split(" ")
        if filesystem in cgroup_paths and (filesystem == "cgroup2" or "memory" in options.split(",")):
            # A container may mount only the subtree at `root`.
            root, mount_point = map(_unescape_path, mount_fields.split(" ")[3:5])
            parts = cgroup_paths[filesystem].removeprefix(root).strip("/").split("/")
            for depth in range(len(parts) + 1):
                yield "/".join([mount_point, *parts[:depth], LIMIT_FILES[filesystem]])


def _unescape_path(field: str) -> str:
    """mountinfo writes whitespace and backslashes as octal escapes."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _read_lines(path: str) -> list[str]:
    """Return no lines for a missing file: other systems have no cgroups, and the root cgroup no limit."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return [os.fsdecode(line) for line in file.read().splitlines()]
    except OSError:
        return []
