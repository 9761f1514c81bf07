"""What is said about a recogniser's answers, and about a test of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eigenspace.images.evaluation import Evaluation
from eigenspace.images.recognizer import Matches
from eigenspace.io.column_text import make_text_column
from eigenspace.io.images.pixel_names import FILE_COLUMN
from eigenspace.io.messages import format_count
from eigenspace.io.names import generate_names
from eigenspace.io.output import Output
from eigenspace.report.page import Page, Section, Table, first_of, percent

_MOST_CONFUSIONS = 12


def matches_output(matches: Matches, paths: Sequence[Path], *, lists_matches: bool) -> Output:
    columns = {FILE_COLUMN: make_text_column(paths), "person": make_text_column(_people(matches))}
    if not lists_matches:
        return Output(matches.distances.round(4), ["distance"], columns)
    top = matches.labels.shape[1]
    columns |= dict(zip(generate_names("match", top), map(make_text_column, matches.labels.T), strict=True))
    return Output(matches.distances.round(4), generate_names("distance", top), columns)


def matches_results(matches: Matches, paths: Sequence[Path]) -> dict[str, object]:
    """What `--json` prints."""
    return {"files": [*map(str, paths)], "people": _people(matches), **matches._asdict()}


def _people(matches: Matches) -> list[str]:
    return np.where(matches.known, matches.labels[:, 0].astype(str), "unknown").tolist()


def evaluation_page(result: Evaluation, title: str, false_accept: float) -> Page:
    right = int((result.nearest == result.truth).sum())
    tested = f"{right:,} of {format_count(len(result.truth), 'image')}"
    lead = f"Accuracy is {percent(result.accuracy)}: {tested} are nearest the right person."
    facts = [
        ("Named", f"{percent(result.named)} are named, and not unknown, at `false_accept={false_accept:g}`")
    ]
    if result.false_accept_rate is None:
        facts.append(("False accepts", "not measured: there are too few people to leave any out"))
    else:
        who = "people who were not in training" if result.has_real_strangers else "people left out in turn"
        images = format_count(len(result.strangers_accepted), "image")
        facts.append(("False accepts", f"{percent(result.false_accept_rate)} of {images} of {who}"))
    if result.n_repeats:
        facts.append(
            ("Not tested", f"{format_count(result.n_repeats, 'image')}, used in training or repeated")
        )
    rows = [(person, other, f"{count:,}") for person, other, count in result.confusions]
    shown = rows[:_MOST_CONFUSIONS]
    table = Table("Confusions", ["", "Taken for", "Images"], shown, first_of(len(shown), len(rows)))
    return Page(title, [lead], [Section("", facts=facts, tables=[table] if rows else [])])


def evaluation_results(result: Evaluation) -> dict[str, object]:
    """What `--json` prints."""
    return {
        "n_tested": len(result.truth),
        "accuracy": result.accuracy,
        "named": result.named,
        "n_strangers": len(result.strangers_accepted),
        "false_accept_rate": result.false_accept_rate,
        "n_repeats": result.n_repeats,
        "confusions": [
            dict(zip(("person", "taken_for", "count"), row, strict=True)) for row in result.confusions
        ],
    }
