"""How many new rows were over the control limits, added up batch by batch."""

from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import quote_name
from eigenspace.io.output import Output
from eigenspace.report.control import STATISTICS, Control, Exceedances, some_rows
from eigenspace.report.survey import Largest


class CheckVerdict:
    """What the `checks` of all the rows come to."""

    def __init__(self, control: Control) -> None:
        self.control, self.over, self.furthest = control, Exceedances(), Largest[str](1)

    def add(self, batch: Dataset, result: Output) -> None:
        excesses = self.control.excesses(result.values)

        def sentence(row: int) -> str:
            statistic = int(excesses[row].argmax())
            *_, t2_columns, q_columns = result.passthrough_columns.values()
            column = (t2_columns, q_columns)[statistic][row].as_py()
            return (
                f"Furthest out is {quote_name(batch.get_row_name(row))}, "
                f"at {excesses[row, statistic]:,.1f} times "
                f"the {STATISTICS[statistic]} limit; {quote_name(str(column))} contributes most."
            )

        self.over = self.over.merge(self.control.count(result.values))
        self.furthest.add(excesses.max(axis=1), batch.start, sentence)

    def lines(self) -> list[str]:
        control, over = self.control, self.over
        lines = [control.count_sentence(over), control.chance_sentence(over.either, over.n_rows)]
        if over.either:
            stray = " Chance does not put a row that far out." * control.has_strays(over)
            lines.append(self.furthest.entries[0].details + stray)
        return lines if control.has_q else [*lines, control.note_without_q()]


class CalibrationVerdict:
    """How many predictions were `flagged`."""

    def __init__(self, control: Control) -> None:
        self.control, self.count, self.n_rows = control, 0, 0

    def add(self, batch: Dataset, result: Output) -> None:
        *_, is_outside = result.passthrough_columns.values()
        self.count += int(is_outside.to_numpy().sum())
        self.n_rows += batch.n_rows

    def lines(self) -> list[str]:
        if not self.count:
            return []
        return [
            f"{some_rows(self.count, self.n_rows)} outside the calibration, where predictions are less "
            f"sure; the check command says why. {self.control.chance_sentence(self.count, self.n_rows)}"
        ]
