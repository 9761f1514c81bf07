"""Column names: generating, deduplicating and resolving them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property

from eigenspace.io.messages import quote_name, quote_names

# No name (R), id or index, or the names that pandas gives a saved index.
_ROW_NAMES_HEADER = re.compile(r"|id|index|unnamed: 0|__index_level_0__", re.IGNORECASE)
_NUMBER_AND_UNIT = re.compile(r"([+-]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?) ?((?:[^\W\d_]|[(%°]).*)?")


def generate_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def is_row_names_header(name: str) -> bool:
    return _ROW_NAMES_HEADER.fullmatch(name) is not None


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Rename repeats of x to x.2, x.3 and so on, skipping the names that are taken."""
    taken, repeat_counts, result = set(names), dict[str, int](), []
    if len(taken) == len(names):
        return list(names)
    for name in names:
        unique_name = name
        while name in repeat_counts and unique_name in taken:
            repeat_counts[name] += 1
            unique_name = f"{name}.{repeat_counts[name]}"
        repeat_counts.setdefault(name, 1)
        taken.add(unique_name)
        result.append(unique_name)
    return result


def normalize_header(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return unique names, of which only the first may be blank, and a warning if any was renamed."""
    names = [name.strip() or (f"x{index + 1}" if index else "") for index, name in enumerate(header)]
    unique_names = deduplicate_names(names)
    renamed = [new for old, new in zip(names, unique_names, strict=True) if old != new]
    return unique_names, [f"repeated column names are read as {quote_names(renamed)}"] if renamed else []


def make_natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key under which 2 comes before 10."""
    parts = re.split(r"([0-9]+)", name.upper())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def mask_digits(name: str) -> str:
    """Return the pattern that names such as leaf1 and leaf12 share."""
    return re.sub(r"\d+", "0", name)


def split_lists(values: Iterable[str]) -> list[str]:
    """Return each value, followed by its comma-separated items. The whole value may itself be a name."""
    return list(dict.fromkeys(item.strip() for value in values for item in (value, *value.split(","))))


class ColumnResolver:
    """Looks up columns: by exact name, then ignoring case and accent encoding, then by numeric value."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self.names, self.source = list(names), source
        self._indices = {name: index for index, name in enumerate(names)}

    def find(self, name: str) -> str | None:
        if name in self._indices:
            return name
        matches = self._names_by_key.get(_fold_case(name)) or self._names_by_key.get(
            _parse_quantity(name), []
        )
        return matches[0] if len(matches) == 1 else None

    def find_all(self, patterns: Iterable[str]) -> list[str]:
        """Like `resolve_all`, but a pattern that matches nothing is ignored."""
        return [name for pattern in split_lists(patterns) for name in self._expand(pattern)]

    def resolve(self, name: str, required_by: str) -> str:
        if (match := self.find(name)) is not None:
            return match
        similar = get_close_matches(name, self.names, n=1)
        hint = f"did you mean {quote_name(similar[0])}?" if similar else f"it has {quote_names(self.names)}"
        raise ValueError(f"{self.source} has no column {quote_name(name)} for {required_by}; {hint}")

    def resolve_all(self, patterns: Iterable[str], required_by: str) -> list[str]:
        """Return the columns given by names, ranges (a:b), wildcards (a*) and comma-separated lists."""
        names: list[str] = []
        for pattern in patterns:
            if matches := self._expand(pattern):
                names += matches
            elif "," in pattern:
                names += self.resolve_all(filter(str.strip, pattern.split(",")), required_by)
            else:
                unknown_ends = [end for end in pattern.split(":", 1) if end and self._find_end(end) is None]
                is_interval = ":" in pattern and all(map(_parse_quantity, unknown_ends))
                names.append(
                    self.resolve(pattern if is_interval else [*unknown_ends, pattern][0], required_by)
                )
        return list(dict.fromkeys(names))

    def _expand(self, pattern: str) -> list[str]:
        # In 900,902 the comma separates two names, unless one column has precisely that name.
        if (match := self.find(pattern)) is not None and ("," not in pattern or "," in match):
            return [match]
        if f"{pattern}[1]" in self._indices:
            return [name for name in self.names if name.startswith(f"{pattern}[")]
        if "," in pattern:
            return []
        if ":" in pattern:
            return self._expand_range(*pattern.split(":", 1))
        return (
            [name for name in self.names if fnmatchcase(name, pattern)] if set(pattern) & set("*?[") else []
        )

    def _expand_range(self, first: str, last: str) -> list[str]:
        """Two numbers are an interval of values. Any other range is by position."""
        ends = [_parse_quantity(end) for end in (first, last)]
        start = self._find_end(first) if first else self.names[0]
        stop = self._find_end(last) if last else self.names[-1]
        if start is not None and stop is not None and not all(end and not end[1] for end in ends):
            low, high = sorted((self._indices[start], self._indices[stop]))
            return self.names[low : high + 1]
        if any(text and not end for text, end in zip((first, last), ends, strict=True)):
            return []
        limits = sorted(end[0] if end else float(sign + "inf") for end, sign in zip(ends, "-+", strict=True))
        return [name for name, (value, _) in self._quantities.items() if limits[0] <= value <= limits[1]]

    def _find_end(self, end: str) -> str | None:
        """The unit may be omitted, so that 900 finds "900 nm"."""
        with_unit = [name for name in self.names if name.startswith(f"{end} ")]
        return with_unit[0] if len(with_unit) == 1 and end not in self._indices else self.find(end)

    @cached_property
    def _quantities(self) -> dict[str, tuple[float, str]]:
        return {name: quantity for name in self.names if (quantity := _parse_quantity(name))}

    @cached_property
    def _names_by_key(self) -> dict[object, list[str]]:
        names: dict[object, list[str]] = {}
        for name in self.names:
            names.setdefault(_fold_case(name), []).append(name)
        for name, quantity in self._quantities.items():
            names.setdefault(quantity, []).append(name)
        return names


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _parse_quantity(name: str) -> tuple[float, str] | None:
    """Return the value and unit of a name such as 900.0 or "900 nm"."""
    match = _NUMBER_AND_UNIT.fullmatch(name.strip())
    return (float(match[1].replace(",", ".")), match[2] or "") if match else None
