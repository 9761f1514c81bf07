"""The record of the rows that were left out. Records of batches and of machines can be merged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from typing import NamedTuple, Self

from eigenspace.io.messages import format_count, format_list, quote_name

# A filter can leave out millions of rows. Past this many for one reason, they are only counted.
MAX_LISTED_ROWS = 10_000


class ExclusionReason(StrEnum):
    """The values are shown to users."""

    PREAMBLE = "above the table"
    HEADER = "further header row"
    COMMENT = "comment"
    FOOTER = "below the table"
    SUMMARY = "summary of the other rows"
    EXCLUDED = "excluded"
    NOT_SELECTED = "not selected"
    UNMATCHED = "not in the joined file"
    MISSING = "missing values"


class RowReference(NamedTuple):
    location: str
    name: str | None = None


@dataclass(frozen=True)
class ExcludedRows:
    counts: Mapping[ExclusionReason, int] = field(default_factory=dict)
    rows: Mapping[ExclusionReason, Sequence[RowReference]] = field(default_factory=dict)
    """The first `MAX_LISTED_ROWS` for each reason."""
    matched_terms: frozenset[tuple[str | None, str]] = frozenset()
    """The `where` values that occurred, each after its column, and after None the `exclude_rows` names."""

    @classmethod
    def from_rows(
        cls, reason: ExclusionReason, rows: Iterable[RowReference], count: int | None = None
    ) -> Self:
        """`count` is the number of rows, if `rows` may yield only the first."""
        listed_rows = list(rows if count is None else islice(rows, MAX_LISTED_ROWS))
        count = len(listed_rows) if count is None else count
        return cls({reason: count}, {reason: listed_rows[:MAX_LISTED_ROWS]}) if count else cls()

    def __add__(self, other: ExcludedRows) -> ExcludedRows:
        counts, rows = dict(self.counts), dict(self.rows)
        for reason, count in other.counts.items():
            counts[reason] = counts.get(reason, 0) + count
            rows[reason] = [*rows.get(reason, ()), *other.rows[reason]][:MAX_LISTED_ROWS]
        return ExcludedRows(counts, rows, self.matched_terms | other.matched_terms)

    def prefix_locations(self, source: str) -> ExcludedRows:
        rows = {
            reason: [row._replace(location=f"{source}, {row.location}") for row in rows]
            for reason, rows in self.rows.items()
        }
        return replace(self, rows=rows)

    def to_dict(self) -> dict[str, str]:
        """Map each row's name to its reason. A row with no name, or a repeated one, is keyed by location."""
        reasons: dict[str, str] = {}
        for reason in self._reasons:
            for location, name in self.rows[reason]:
                reasons[location if name is None or name in reasons else name] = reason.value
            if n_unlisted := self.counts[reason] - len(self.rows[reason]):
                reasons[f"{format_count(n_unlisted, 'more row')} ({reason})"] = reason.value
        return reasons

    def describe(self) -> list[str]:
        """Return a phrase per reason, as in '2 rows (missing values): "a" and line 7'."""
        phrases = []
        for reason in self._reasons:
            count = self.counts[reason]
            names = [
                location if name is None else quote_name(name) for location, name in self.rows[reason][:6]
            ]
            phrases.append(f"{format_count(count, 'row')} ({reason}): {format_list(names, 6, count)}")
        return phrases

    @property
    def _reasons(self) -> list[ExclusionReason]:
        """In a fixed order, which does not depend on the batches."""
        return [reason for reason in ExclusionReason if reason in self.counts]


NO_EXCLUDED_ROWS = ExcludedRows()
