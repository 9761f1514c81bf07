"""The annotation that gives a dataclass field its key in a model file."""

from typing import NamedTuple


class Stored(NamedTuple):
    """Keys are part of the file format, so they never change, whatever their fields are called.

    For a nested dataclass, `key` is the prefix of its fields' keys. `shape` names the dimensions of an
    array, as in "p k"; dimensions of the same name must have the same length.
    """

    key: str
    shape: str = ""
