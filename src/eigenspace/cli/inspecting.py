"""The command that shows how a file is read."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from eigenspace.cli import flags
from eigenspace.cli.messages import tell_notes
from eigenspace.io.request import Targets


def inspect(
    data: flags.Files,
    /,
    *,
    choices: flags.DataFlags = flags.ANY_DATA,
    y: flags.Responses = (),
    weights: flags.Weights = None,
    json: Annotated[bool, Parameter(group=flags.OUTPUT, negative=())] = False,
) -> None:
    """Show how a file is read: its layout, the use of each column, and the first rows.

    It takes the same data flags as the other commands, and fits nothing.

    Example: `eigenspace inspect spectra.csv --transpose`

    Parameters
    ----------
    json
        Print one JSON object instead.
    """
    from eigenspace.cli.summary import print_fields, print_page
    from eigenspace.io.stream import open_stream
    from eigenspace.report.layout import SHOWN_ROWS, build_layout_fields, build_layout_page

    stream = open_stream(data, choices, weights=weights, targets=Targets(y, needs_responses=bool(y)))
    rows, excluded_rows = stream.schema, stream.excluded_rows
    for rows in stream.reader or ():
        excluded_rows += rows.excluded_rows
        if rows.n_rows:
            break
    head = replace(rows.take(range(min(rows.n_rows, SHOWN_ROWS))), excluded_rows=excluded_rows)
    if json:
        print_fields(build_layout_fields(stream, stream.layout, head))
        tell_notes(stream.warnings)
    else:
        print_page(build_layout_page(stream, stream.layout, head))
