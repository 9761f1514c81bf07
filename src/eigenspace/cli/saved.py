"""The steps of every command that applies a saved model: load it, then read, compute, write and judge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from eigenspace.cli.arguments import names_directory
from eigenspace.cli.destinations import drafts, write_table
from eigenspace.cli.flags import refuse_imputing
from eigenspace.cli.machines import mover
from eigenspace.cli.messages import tell, tell_notes
from eigenspace.cli.opening import list_inputs
from eigenspace.cli.progress import begin, progress_bar
from eigenspace.cli.training import UnsolvedError, require_solution
from eigenspace.estimators.loading import load
from eigenspace.io.dataset import Dataset
from eigenspace.io.formats.unsupported import IMAGE_EXTENSIONS
from eigenspace.io.messages import format_count, format_list, quote_name
from eigenspace.io.options import ReadOptions
from eigenspace.io.output import Output
from eigenspace.io.output_kinds import make_table_kind
from eigenspace.io.request import NO_TARGETS, ExpectedSchema, Targets
from eigenspace.io.stream import open_stream
from eigenspace.io.writers import get_writer
from eigenspace.report import account_of
from eigenspace.report.control import ALPHA, Control
from eigenspace.report.holes import FillingVerdict, refuse_holes

if TYPE_CHECKING:
    from eigenspace.report.verdicts import Verdict

type Compute = Callable[[Dataset], Output]


class SavedModel:
    def __init__(self, path: Path, device: str = "cpu") -> None:
        self.path, self.model = path, load(path).set_output(transform="default")
        try:
            if hasattr(self.model, "merge"):
                require_solution(self.model)
        except UnsolvedError as error:
            raise ValueError(f"{path}: {error}; merge it with models of other rows") from None
        self.account = account_of(self.model)
        self.account.move = mover(device)

    @property
    def holds(self) -> str:
        """For a refusal, as in "model.npz holds LDA"."""
        return f"{self.path} holds {self.account.method}"

    def control(self, alpha: float | None, training: bool = False) -> Control | None:
        """Its control limits, if it is a kind of model that has them."""
        if hasattr(self.model, "control_limits"):
            return Control(self.account, alpha or ALPHA, training=training)
        if alpha is not None or training:
            flag = "training" if training else "alpha"
            raise ValueError(f"`{flag}` sets the limits of PCA and PLS regression, and {self.holds}")
        return None

    def minding_holes(self, compute: Compute, choices: ReadOptions) -> Compute:
        """A model that can fill in missing cells does so only when it is asked to."""

        def if_complete(rows: Dataset) -> Output:
            refuse_holes(rows)
            return compute(rows)

        fitted_with = getattr(self.model, "missing", None)
        if fitted_with == "impute":
            return if_complete if choices.missing == "error" else compute
        if fitted_with and choices.missing == "impute":
            raise ValueError(
                f'{self.path} has not learnt to fill in cells; fit it again with `missing="impute"`'
            )
        refuse_imputing(choices, self.account.method)
        return compute

    def apply(
        self,
        compute: Compute,
        data: list[Path],
        choices: ReadOptions,
        output: Path | None,
        *,
        targets: Targets = NO_TARGETS,
        verdicts: Sequence[Verdict] = (),
        takes_scores: bool = False,
        result_width: int = 0,
        overwrite: bool = False,
    ) -> None:
        """One pass over `data`, which has the model's columns or, with `takes_scores`, its scores.

        `result_width` sizes the batches where `compute` gives more columns than the model has scores.
        """
        account = self.account
        if takes_scores:
            expected = ExpectedSchema("the model's inverse", account.score_names, keeps_other_columns=True)
        else:
            expected = ExpectedSchema("the model", account.features, account.named)
        result_width = max(result_width, len(account.features if takes_scores else account.score_names))
        verdicts = [FillingVerdict(), *verdicts] if choices.missing == "impute" else verdicts

        def results() -> Iterator[Output]:
            for batch in stream.iter_batches("Applying the model", result_width):
                with batch.add_cell_location():
                    result = compute(batch)
                for verdict in verdicts:
                    verdict.add(batch, result)
                yield replace(result, cube_shape=batch.cube_shape)

        inputs = [self.path, *list_inputs(data, choices, targets)]
        image_target = output if output and takes_scores and _is_image_target(output) else None
        if output and not image_target:
            get_writer(output)  # refuses an unknown format before any reading
        kind = make_table_kind(account.features if takes_scores else (), is_cube=choices.stack == "cube")
        with (
            drafts({"output": None if image_target else output}, inputs, kind) as files,
            progress_bar(not (files or image_target)),
        ):
            begin("Reading")
            stream = open_stream(data, choices, targets=targets, expected=expected)
            if image_target:
                from eigenspace.io.images.results import write_image_rows

                count = write_image_rows(
                    results(), image_target, names_directory(image_target), overwrite, inputs
                )
            else:
                write_table(results(), files.get("output"))
        if image_target:
            tell(f"wrote {format_count(count, 'image')} to {image_target}")
        tell_notes([*stream.warnings, *_column_notes(stream.schema, expected)])
        tell_notes(f"left out {phrase}" for phrase in stream.excluded_rows.describe())
        for verdict in verdicts:
            for line in verdict.lines():
                tell(line)


def _is_image_target(path: Path) -> bool:
    """A directory, or a file for one 8-bit image. TIFF has a writer like that of a table."""
    suffix = path.suffix.lower()
    return names_directory(path) or (suffix in IMAGE_EXTENSIONS and suffix not in (".tif", ".tiff"))


def _column_notes(rows: Dataset, expected: ExpectedSchema) -> Iterator[str]:
    if expected.has_feature_names and not rows.has_feature_names:
        yield f"{rows.source} has no column names, so its columns are taken in the model's order"
    if dropped := [
        quote_name(name) for name in rows.excluded_columns if name not in rows.passthrough_columns
    ]:
        yield f"set aside {format_list(dropped)}; `keep` carries a column through"
