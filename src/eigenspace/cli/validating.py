"""Fitting a classifier or a regression to a data set, and trying it on rows left out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from eigenspace.cli.flags import Validation
from eigenspace.cli.training import Trainer, columns_of, target_of
from eigenspace.core.errors import UnresolvedMomentsError
from eigenspace.estimators import folds as folding
from eigenspace.estimators.held_out import FoldMoments, FoldRows, HeldOut, Validator
from eigenspace.estimators.pls import PLSRegression
from eigenspace.estimators.pls_cv import PLSRegressionCV
from eigenspace.io.labels import encode_labels
from eigenspace.report.lda import LDAAccount
from eigenspace.report.phrases import short
from eigenspace.report.pls import PLSAccount
from eigenspace.report.trial import Trial


def study_classes(model: Any, validation: Validation, trainer: Trainer) -> LDAAccount:
    if not validation.is_asked_for:
        return LDAAccount(trainer.fit(model), Trial())
    label, column = trainer.data.schema.label_column, _groups_column(validation, trainer)
    assert label is not None
    trainer.data.requested_columns = [label] if column is None else [label, column]
    trainer.fit(model)
    names, classes = encode_labels(trainer.column(label))
    folds = _folds(validation, trainer, classes)
    trial = _trial(
        _validate(model, folds, trainer, lambda validator: validator.classes(model)), folds, column
    )
    return LDAAccount(model, replace(trial, class_names=names.tolist()))


def study_responses(
    count: int | None, most: int | None, scale: bool, validation: Validation, trainer: Trainer
) -> PLSAccount:
    """Fit `count` components or, without one, as many up to `most` as cross-validation chooses."""
    if count is not None and most is None and not validation.is_asked_for:
        return PLSAccount(trainer.fit(PLSRegression(count, scale=scale)), Trial())

    column = _groups_column(validation, trainer)
    trainer.data.requested_columns = [] if column is None else [column]
    model = None if count is None else trainer.fit(PLSRegression(count, scale=scale))
    folds = _folds(validation, trainer)
    search = PLSRegressionCV(scale=scale)
    search.set_params(max_components=max(most or search.max_components, count or 1))
    model = search if model is None else model

    def predict_held_out(validator: Validator) -> HeldOut:
        validator.choose(search)
        if model.n_components_ > (max_count := len(search.rmse_)):
            raise ValueError(f"`n_components={count}` is too many: the folds allow at most {max_count}")
        return validator.responses(search, model.n_components_)

    held_out = _validate(PLSRegression(), folds, trainer, predict_held_out)
    return PLSAccount(model, _trial(held_out, folds, column), search.rmse_)


def _groups_column(validation: Validation, trainer: Trainer) -> str | None:
    """Rows that share a name are replicates."""
    return trainer.data.schema.id_column if validation.groups is None else trainer.data.schema.group_column


def _folds(validation: Validation, trainer: Trainer, classes: Any = None) -> folding.Folds:
    column = _groups_column(validation, trainer)
    groups = None if column is None else folding.group_numbers(trainer.column(column).to_pylist())
    if groups is not None and groups.max() + 1 == trainer.count():
        groups = None
    return folding.make_folds(
        validation.cv, trainer.count(), groups=groups, classes=classes, seed=validation.random_state
    )


def _validate(
    model: Any, folds: folding.Folds, trainer: Trainer, run: Callable[[Validator], HeldOut]
) -> HeldOut:
    """Call `run` on the moments of the folds where those suffice, and otherwise on the rows."""
    if not trainer.data.is_sparse and FoldMoments.suit(folds, trainer.rows):
        with suppress(UnresolvedMomentsError):
            return run(FoldMoments(model, folds, trainer.rows))
    if (whole := trainer.data.dataset) is None:
        return run(FoldRows.gathered(folds, trainer.rows))
    target = target_of(whole)
    assert target is not None
    return run(FoldRows(folds, columns_of(whole), target, whole.weights))


def _trial(held_out: HeldOut, folds: folding.Folds, column: str | None) -> Trial:
    return Trial(held_out, folds, short(column or "row name"))
