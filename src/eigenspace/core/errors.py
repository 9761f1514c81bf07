"""Errors that carry more than a message.

Messages throughout put a parameter in backticks, as in `ddof=0`, so that the command line can name its flag.
"""


class BadValueError(ValueError):
    """One cell cannot be used. `row` and `column` count from 0, so a reader can name the file's line."""

    def __init__(self, problem: str, fix: str, row: int, column: int, name: str | None, role: str) -> None:
        super().__init__(problem, fix, row, column, name, role)
        self.problem, self.fix, self.row, self.column = problem, fix, row, column
        self.name, self.role = name, role

    def moved(self, rows_before: int, block: int, start: int | None) -> ValueError:
        """The same error for a cell of a block, whose `start` among all the rows may be unknown."""
        row = (start or 0) + rows_before + self.row
        error = BadValueError(self.problem, self.fix, row, self.column, self.name, self.role)
        return ValueError(f"in block {block} of the rows, {error}") if start is None and block else error

    def __str__(self) -> str:
        column = self.column if self.name is None else f'"{self.name}"'
        table = "" if self.role == "X" else f" of {self.role}"
        return f"column {column}{table} {self.problem} in row {self.row} (counting from 0); {self.fix}"


class UnresolvedMomentsError(ValueError):
    """The model lies along a direction that moments do not resolve, so folds must be refitted from rows."""


class ImputableValueError(BadValueError):
    """A missing value that `missing="impute"` would estimate."""


class HandOverError(ValueError):
    """A route cannot reach the promised accuracy at a sensible cost, so the next one should try."""
