"""The commands that relate the columns to a label or to responses: lda, cca and pls."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from eigenspace.cli import flags
from eigenspace.cli.flags import InMethod
from eigenspace.cli.opening import Opened, open_data
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import Targets

if TYPE_CHECKING:
    from eigenspace.cli.fitting import Study
    from eigenspace.cli.training import Trainer
    from eigenspace.report.account import Account


def lda(
    data: flags.Files,
    /,
    *,
    n_components: flags.Count = None,
    priors: flags.Priors = None,
    shrinkage: Annotated[float | Literal["auto"] | None, InMethod] = None,
    validation: flags.Validation = flags.NO_VALIDATION,
    choices: flags.DataFlags = flags.ANY_DATA,
    weights: flags.Weights = None,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    """Find the directions that best separate the classes in --label, and classify with them.

    Example: `eigenspace lda flowers.csv --label species --cv 10 --report flowers.html`

    Parameters
    ----------
    shrinkage
        Pull the correlations within classes towards 0, by a share from 0 to 1, or auto. The default is auto
        where the rows less the classes are fewer than the columns, and otherwise 0.
    """
    from eigenspace.io.formats import holds_images

    if choices.label is None and not all(map(holds_images, data)):
        raise ValueError("lda needs `label`, the column that holds the classes")
    opened = _open(data, (), validation.groups, choices, weights, scaling)
    from eigenspace.cli.fitting import run_on_files
    from eigenspace.cli.validating import study_classes
    from eigenspace.estimators.lda import LinearDiscriminantAnalysis

    model = LinearDiscriminantAnalysis(n_components=n_components, priors=priors, shrinkage=shrinkage)
    run_on_files(opened, partial(study_classes, model, validation), outputs)


def cca(
    data: flags.Files,
    /,
    *,
    y: flags.Responses,
    n_components: flags.Count = None,
    shrinkage: Annotated[float | None, InMethod] = None,
    choices: flags.DataFlags = flags.ANY_DATA,
    weights: flags.Weights = None,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    """Find the mixes of two sets of columns that correlate most.

    Without -k it keeps every pair.

    Example: `eigenspace cca flowers.csv --y 'petal*' --report pairs.html`

    Parameters
    ----------
    shrinkage
        Pull the correlations within each set towards 0, by a share from 0 to 1. It is needed when there are
        more columns than rows.
    """
    opened = _open(data, y, None, choices, weights, scaling)
    from eigenspace.cli.fitting import run_on_files
    from eigenspace.estimators.cca import CCA

    run_on_files(opened, partial(_study_pairs, CCA(shrinkage=shrinkage), n_components), outputs)


def pls(
    data: flags.Files,
    /,
    *,
    y: flags.Responses,
    method: Annotated[Literal["regression", "svd"], InMethod] = "regression",
    n_components: flags.Count = None,
    max_components: flags.MostComponents = None,
    scale: Annotated[bool, InMethod] = True,
    validation: flags.Validation = flags.NO_VALIDATION,
    choices: flags.DataFlags = flags.ANY_DATA,
    weights: flags.Weights = None,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    """Predict responses from many correlated columns, by partial least squares.

    Without -k, cross-validation chooses the count of components. With -k and --cv, it measures the error
    at that count.

    Example: `eigenspace pls spectra.csv --y octane --no-scale --cv 10 --report r.html --model m.npz`

    Parameters
    ----------
    method
        With svd, find the mixes of the two sets that covary most, and predict nothing.
    scale
        Divide each column by its standard deviation. For spectra, --no-scale is usual.
    """
    opened = _open(data, y, validation.groups, choices, weights, scaling)
    from eigenspace.cli.fitting import run_on_files
    from eigenspace.cli.validating import study_responses
    from eigenspace.estimators.pls_svd import PLSSVD

    study: Study
    if method == "regression":
        if scaling.mergeable and n_components is None:
            raise ValueError("`mergeable` needs `n_components`, since choosing the count takes all the rows")
        study = partial(study_responses, n_components, max_components, scale, validation)
    elif validation.is_asked_for or max_components:
        raise ValueError('`method="svd"` predicts nothing, so it takes no `cv`, `groups` or `max_components`')
    else:
        study = partial(_study_pairs, PLSSVD(scale=scale), n_components)
    run_on_files(opened, study, outputs)


def _study_pairs(model: Any, count: int | None, trainer: Trainer) -> Account:
    from eigenspace.cli.fitting import study

    layout = trainer.data.schema
    assert layout.responses is not None
    if count is None:
        # There is a pair for each column of the narrower set, and centred rows allow one fewer than they are.
        narrower = min(len(layout.features), len(layout.responses.features))
        count = max(1, trainer.rows_up_to(narrower + 1) - 1)
    return study(model.set_params(n_components=count), trainer)


def _open(
    data: list[Path],
    y: tuple[str, ...],
    groups: str | None,
    choices: ReadOptions,
    weights: str | None,
    scaling: flags.Scaling,
) -> Opened:
    flags.refuse_imputing(choices, "this method")
    return open_data(
        data, choices, scaling, weights, Targets(y, groups, needs_responses=bool(y), needs_label=not y)
    )
