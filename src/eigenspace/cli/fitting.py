"""The steps of every fitting command: check the outputs, read, fit, write, and say what was found."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from eigenspace.cli.destinations import Draft, drafts, is_standard_output, require_file, write_table
from eigenspace.cli.flags import ON_THIS_MACHINE, Outputs, Scaling
from eigenspace.cli.machines import cluster_at, mover
from eigenspace.cli.messages import as_flags, tell, tell_notes
from eigenspace.cli.opening import Opened
from eigenspace.cli.progress import begin, progress_bar
from eigenspace.cli.summary import print_account, print_unsolved
from eigenspace.cli.training import Trainer, UnsolvedError
from eigenspace.io.messages import format_list
from eigenspace.io.output import Output
from eigenspace.io.output_kinds import make_table_kind
from eigenspace.io.stream import Stream
from eigenspace.io.writers import get_writer
from eigenspace.report import account_of
from eigenspace.report.account import Account
from eigenspace.report.cubes import ComponentImages
from eigenspace.report.layout import build_exclusion_fields
from eigenspace.report.survey import Survey

type Study = Callable[[Trainer], Account]
"""A command's own part: it fits a model to the trainer's data, and gives what there is to say about it."""

_TABLES = ("scores", "loadings")


def study(model: Any, trainer: Trainer) -> Account:
    """With its model given, the `Study` of a method that needs nothing but a fit."""
    return account_of(trainer.fit(model))


def run_on_files(data: Opened, study: Study, outputs: Outputs, other_inputs: Sequence[Path] = ()) -> None:
    """For the methods that can take their rows in parts."""
    scaling = data.scaling
    if scaling.mergeable and not outputs.model:
        raise ValueError("`mergeable` is about the saved model, so it needs `model`")

    def study_there(trainer: Trainer) -> Account:
        with cluster_at(scaling.scheduler, data.paths) if scaling.scheduler else nullcontext():
            return study(trainer)

    run(data.read, study_there, outputs, [*data.inputs, *other_inputs], scaling, data.is_cube)


def run(
    read: Callable[[], Stream],
    study: Study,
    outputs: Outputs,
    inputs: Sequence[Path],
    scaling: Scaling = ON_THIS_MACHINE,
    is_cube: bool = False,
) -> None:
    """`inputs` are all the files that the command reads, which no output may replace."""
    targets = {name: getattr(outputs, name) for name in ("model", "scores", "loadings", "report")}
    printed, move = _check_outputs(outputs, targets), mover(scaling.device)
    shard = None
    with drafts(targets, inputs, make_table_kind(is_cube=is_cube)) as files:
        try:
            with progress_bar():
                begin("Reading")
                data = read()
                begin("Fitting")
                with data.dataset.add_cell_location() if data.dataset else nullcontext():
                    account = study(Trainer(data, move, scaling.mergeable, bool(scaling.scheduler)))
        except UnsolvedError as unsolved:
            if others := [f"`{name}`" for name, path in targets.items() if path and name != "model"]:
                raise ValueError(
                    f"{unsolved}; to save them for a merge, leave out {format_list(others)}"
                ) from None
            files["model"].write_model(unsolved.model)
            shard = unsolved
        else:
            account.move = move
            with progress_bar(beside_table=printed is not None):
                row_results = _write(account, data, outputs, files)

    if shard:
        print_unsolved(shard.model, str(shard), outputs.json)
        tell_notes(f"left out {phrase}" for phrase in data.excluded_rows.describe())
    else:
        print_account(
            account,
            data,
            sys.stderr if printed else sys.stdout,
            as_json=outputs.json,
            row_results=row_results | build_exclusion_fields(data.schema, data.excluded_rows),
        )
    if shard or outputs.json:
        tell_notes(data.warnings)
    if files:
        tell(f"wrote {format_list([str(draft.target) for draft in files.values()])}")


def _write(account: Account, data: Stream, outputs: Outputs, files: dict[str, Draft]) -> dict[str, object]:
    """One pass serves the scores, the report, the outliers and the errors on the training rows.

    Returns what `--json` prints about the rows.
    """
    if outputs.model:
        begin("Writing the model")
        files["model"].write_model(account.model)
    name_outliers = outputs.json and account.finds_outliers
    survey = account.survey(data, name_outliers=name_outliers) if outputs.report or name_outliers else None
    cube_shape = data.schema.cube_shape if outputs.report else None
    images = ComponentImages(cube_shape, account.score_names) if cube_shape else None
    if outputs.scores or survey or account.trial:
        scores = _last_pass(account, data, survey, images, with_scores=bool(outputs.scores))
        if outputs.scores:
            write_table(scores, files.get("scores"))
        else:
            deque(scores, maxlen=0)
    if outputs.loadings:
        write_table(account.loadings_output(), files.get("loadings"))
    if survey and outputs.report:
        from eigenspace.report.html import render

        begin("Writing the report")
        page = account.page(survey)
        files["report"].write_text(render(images.add_to_page(page) if images else page, as_flags))
    return {"outliers": survey.outlier_names} if survey and name_outliers else {}


def _last_pass(
    account: Account, data: Stream, survey: Survey | None, images: ComponentImages | None, with_scores: bool
) -> Iterator[Output]:
    doing = "Writing the scores" if with_scores else "Going over the rows"
    for batch in data.iter_batches(doing, len(account.score_names)):
        with batch.add_cell_location():
            account.observe(batch)
            if survey:
                survey.add(batch)
            if with_scores or images:
                scores = replace(account.scores(batch), cube_shape=batch.cube_shape)
                if images:
                    images.add(scores)
                yield scores


def _check_outputs(outputs: Outputs, targets: dict[str, Path | None]) -> str | None:
    """Refuse what cannot be written before any time is spent. Returns the table to print, if there is one."""
    for name in _TABLES:
        if path := targets[name]:
            get_writer(path)  # refuses an unknown format
    printed = [name for name, path in targets.items() if is_standard_output(path)]
    for name in sorted(targets.keys() - set(_TABLES)):
        require_file(name, targets[name])
    if len(claims := printed + ["json"] * outputs.json) > 1:
        raise ValueError(f"`{claims[0]}` and `{claims[1]}` cannot share standard output")
    return printed[0] if printed else None
