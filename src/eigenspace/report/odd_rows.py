"""The part of a report that says which rows are odd, and why."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.io.dataset import Dataset, concatenate_datasets
from eigenspace.io.messages import format_count, format_list
from eigenspace.io.stream import Stream
from eigenspace.io.table import to_dense
from eigenspace.plot.images import montage_height
from eigenspace.report.account import Account
from eigenspace.report.control import STATISTICS, Control, Exceedances
from eigenspace.report.page import Figure, Page, Section, Table, brief
from eigenspace.report.phrases import short
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.survey import Largest, Survey

_ODDEST, _IMAGES_PER_ROW = 10, 5
# Up to this many columns are named, while their part is at least this share of the largest one.
_MOST_REASONS, _NOTABLE = 3, 1 / 3


class OddSurvey(Survey):
    """Beside the sample, the counts of rows over the limits, and the oddest with their T² and Q."""

    def __init__(self, data: Stream, control: Control, collect_names: bool) -> None:
        super().__init__(data)
        self.control, self.over = control, Exceedances()
        self.oddest = Largest[tuple[Dataset, NDArray[Any]]](_ODDEST)
        self.outlier_names = [] if collect_names else None

    def add(self, batch: Dataset) -> None:
        super().add(batch)
        distances = self.control.distances(batch)
        # Rows of weight 0 took no part in the fit, so the limits for training rows do not apply to them.
        is_fitted = np.ones(batch.n_rows, bool) if batch.weights is None else batch.weights > 0
        distances[~is_fitted] = 0
        self.over = self.over.merge(self.control.count(distances[is_fitted]))
        if self.outlier_names is not None:
            self.outlier_names += map(
                batch.get_row_name, np.flatnonzero((distances > self.control.limits).any(axis=1)).tolist()
            )
        sizes = self.control.excesses(distances).max(axis=1)
        self.oddest.add(sizes, batch.start, lambda row: (batch.take(np.array([row])), distances[row].copy()))


def survey_for(data: Stream, account: Account, collect_names: bool) -> Survey:
    control = Control(account, training=True)
    # The squares of data near 1e±200 are beyond floating point.
    if control.has_q and not 0 < control.limits[1] < np.inf:
        return Survey(data)
    return OddSurvey(data, control, collect_names)


def with_odd_rows(page: Page, survey: Survey) -> Page:
    """The page with a section on odd rows before its numbers, and the oddest in its lead."""
    if not isinstance(survey, OddSurvey):
        return page
    control, over, entries = survey.control, survey.over, survey.oddest.entries
    rows, distances = (
        concatenate_datasets([each.details[0] for each in entries]),
        np.array([each.details[1] for each in entries]),
    )
    text = (
        f"Rows are judged by a model of {format_count(control.model.n_components_, 'component')}. "
        f"{control.count_sentence(over)} {control.chance_sentence(over.either, over.n_rows)}"
    )
    text += " The oddest row is further out than chance would put it." * control.has_strays(over)
    section = Section("Odd rows", [_figure(survey, rows)], text=text)
    names = [rows.get_row_name(row) for row in range(rows.n_rows)]
    if shape := control.account.image_shape:
        section, lead = replace(section, figures=[*section.figures, _images(rows, names, shape)]), []
    else:
        reasons = _reasons(control, rows, by_q=control.excesses(distances).argmax(axis=1) == 1)
        section = replace(section, tables=[_table(control, names, distances, reasons)])
        lead = [f"The oddest row is {short(names[0])}, mostly because of {format_list([*reasons[0]])}."]
    *pictures, numbers, facts = page.sections
    return replace(
        page,
        lead=[*page.lead, *(lead if over.either else ())],
        sections=[*pictures, section, numbers, facts],
    )


def _figure(survey: OddSurvey, oddest: Dataset) -> Figure:
    control, n_rows = survey.control, survey.data.n_rows
    caption, _ = row_captions(replace(survey.sample, id_column=None), n_rows)
    caption += " The oddest are added to them." * (len(survey.places) < n_rows)
    named = {entry.place: oddest.get_row_name(row) for row, entry in enumerate(survey.oddest.entries)}
    added = np.flatnonzero(~np.isin([*named], survey.places))
    sample = concatenate_datasets([survey.sample, oddest.take(added)]) if len(added) else survey.sample
    drawn = np.r_[survey.places, np.array([*named])[added]]
    meaning = "A row past the upright line is extreme within the components."
    meaning += " A row above the level line breaks their pattern." * control.has_q
    draw = partial(
        plot.t2_against_q,
        control.model,
        control.account.model_input(sample),
        alpha=control.alpha,
        training=control.training,
        labels=sample.get_column_values(sample.label_column),
        names=[named.get(row) for row in drawn.tolist()],
    )
    return Figure(
        "T² against Q" if control.has_q else "T² of each row", meaning + caption, draw, height=SCATTER_HEIGHT
    )


def _images(rows: Dataset, names: list[str], shape: tuple[int, ...]) -> Figure:
    pixels = np.nan_to_num(np.real(to_dense(rows.values)))
    images = ((pixels - pixels.min()) / (np.ptp(pixels) or 1)).reshape(-1, *shape)
    draw = partial(plot.montage, images, names, per_row=_IMAGES_PER_ROW)
    return Figure(
        "The oddest images",
        "The oddest comes first.",
        draw,
        montage_height(shape, len(names), _IMAGES_PER_ROW),
    )


def _table(
    control: Control, names: list[str], distances: NDArray[Any], reasons: list[dict[str, str]]
) -> Table:
    width, rows = 1 + control.has_q, []
    for name, pair, reason in zip(names, distances, reasons, strict=True):
        stars = np.where(pair > control.limits, "*", "")[:width]
        marked = map(str.__add__, stars, brief(pair[:width]), strict=True)
        rows.append([name, *marked, ", ".join(f"{column} {way}" for column, way in reason.items())])
    caption = "A star marks a value over its limit. High and low compare with the mean"
    if control.has_q:
        caption += "; higher and lower, with what the rest of the row would predict"
    header = ["", *STATISTICS[:width], "Mostly because of"]
    return Table("The oddest rows", header, rows, caption + ".", ends_in_words=True)


def _reasons(control: Control, rows: Dataset, by_q: NDArray[np.bool_]) -> list[dict[str, str]]:
    """The columns with the largest parts in Q or else in T², each with the way that it is off."""
    model, X = control.model, control.account.model_input(rows)
    residuals, t2_parts = model.residuals(X), model.t2_contributions(X)
    offsets = to_dense(rows.values) - model.inverse_transform(np.zeros((1, model.n_components_)))
    reasons = []
    for row, is_q in enumerate(by_q):
        parts = np.abs(residuals[row]) ** 2 if is_q else t2_parts[row]
        sides, words = (residuals[row], ("lower", "higher")) if is_q else (offsets[row], ("low", "high"))
        largest = np.argsort(-parts, kind="stable")[:_MOST_REASONS]
        notable = largest[parts[largest] >= _NOTABLE * parts[largest[0]]]
        ways = np.where(np.isnan(offsets[row]), "filled in", np.take(words, sides.real > 0))
        reasons.append({short(control.account.features[j]): str(ways[j]) for j in notable})
    return reasons
