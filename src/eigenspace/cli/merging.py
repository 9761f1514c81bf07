"""The command that joins models of shards."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from eigenspace.cli import flags
from eigenspace.cli.arguments import expand_wildcards
from eigenspace.cli.messages import tell
from eigenspace.io.messages import format_list, quote_name


def merge(
    models: Annotated[
        list[Path], Parameter(converter=expand_wildcards, help="Files written by --model with --mergeable.")
    ],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", group=flags.OUTPUT, help="The npz file to write.")],
    json: flags.Json = False,
) -> None:
    """Join models of separate rows into the one that a single fit would give.

    Each must come from the same command and flags, with --mergeable. The result can be merged again.

    Example: `eigenspace merge monday.npz tuesday.npz -o week.npz`
    """
    from eigenspace.cli.destinations import drafts, require_file
    from eigenspace.cli.summary import print_account, print_unsolved
    from eigenspace.cli.training import UnsolvedError, require_solution
    from eigenspace.io.output_kinds import MODEL
    from eigenspace.report import account_of

    require_file("output", output)
    with drafts({"output": output}, models, MODEL) as files:
        model = _merged(models)
        files["output"].write_model(model)
    try:
        require_solution(model)
    except UnsolvedError as unsolved:
        print_unsolved(model, str(unsolved), json)
    else:
        print_account(account_of(model), as_json=json)
    tell(f"wrote {output}")


def _merged(paths: list[Path]) -> Any:
    """One file is in memory at a time, beside the result."""
    merged, seen = None, set[Path]()
    for path in paths:
        model = _load(path)
        if path.resolve() in seen:
            raise ValueError(f"{path} is named twice, so its rows would count twice")
        seen.add(path.resolve())
        try:
            merged = model if merged is None else _joined(merged, model, paths[0], path)
        except ValueError as error:
            raise ValueError(f"{paths[0]} and {path}: {error}") from None
    return merged


def _load(path: Path) -> Any:
    from eigenspace.estimators.loading import load

    model = load(path)
    if not hasattr(model, "merge"):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which cannot be merged; "
            "pca, whiten, lda, cca, and pls with `n_components` take `mergeable`"
        )
    if model._fitted.moments is None:
        raise ValueError(f"{path} has not kept its moments; fit it again with `mergeable`")
    return model


def _joined(first: Any, second: Any, *paths: Path) -> Any:
    from eigenspace.estimators.supervised import TwoViewModel
    from eigenspace.plot.naming import column_names

    if type(first) is type(second):
        _check_names("columns", column_names(first), column_names(second), paths)
        if isinstance(first, TwoViewModel) and first.response_names_ and second.response_names_:
            _check_names("responses", first.response_names_, second.response_names_, paths)
    return first.merge(second)


def _check_names(what: str, first: list[str], second: list[str], paths: tuple[Path, ...]) -> None:
    from eigenspace.estimators.inputs import are_names_equal

    if are_names_equal(first, second):
        return
    if sorted(first) == sorted(second):
        place = next(i for i, (ours, theirs) in enumerate(zip(first, second, strict=True)) if ours != theirs)
        flag = "`columns`" if what == "columns" else "`y`"
        raise ValueError(
            f"they have the same {what} in another order, with {quote_name(first[place])} and "
            f"{quote_name(second[place])} in place {place + 1}; fit both with the same list in {flag}"
        )
    sides = zip(paths, (first, second), (set(second), set(first)), strict=True)
    extras = [
        (path, [quote_name(name) for name in names if name not in other]) for path, names, other in sides
    ]
    found = [f"only {path} has {format_list(names, max_items=5)}" for path, names in extras if names]
    raise ValueError(f"cannot merge models whose {what} differ: {'; '.join(found)}")
