"""The commands that fit one table without labels: demo, pca and whiten."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from eigenspace.cli import flags
from eigenspace.cli.flags import InMethod
from eigenspace.cli.opening import open_data

# Past this size both ways, all the components would take minutes and nobody reads them.
_LARGE = 5000
_COMPONENTS_WHEN_LARGE = 50


def demo(*, outputs: flags.Outputs = flags.NO_FILES) -> None:
    """Run PCA on built-in handwritten digits, and write a report.

    It needs no file and no network. The report is eigenspace-demo.html unless --report names another.

    Example: `eigenspace demo --report digits.html`
    """
    from eigenspace.cli.fitting import run
    from eigenspace.estimators.pca import PCA
    from eigenspace.io.stream import Stream
    from eigenspace.report.digits import DigitsAccount, read_digits

    outputs = replace(outputs, report=outputs.report or Path("eigenspace-demo.html"))
    run(lambda: Stream(read_digits()), lambda trainer: DigitsAccount(trainer.fit(PCA())), outputs, inputs=[])


def pca(
    data: flags.Files,
    /,
    *,
    n_components: flags.CountOrRule = None,
    variance: flags.Share = None,
    center: flags.Center = True,
    scale: Annotated[bool, InMethod] = False,
    whiten: Annotated[bool, InMethod] = False,
    varimax: Annotated[bool, InMethod] = False,
    ddof: flags.Ddof = 1,
    svd_solver: Annotated[
        Literal["auto", "covariance_eigh", "gram_eigh", "krylov", "full", "arpack", "randomized"], InMethod
    ] = "auto",
    tol: flags.Tolerance = None,
    random_state: Annotated[int, InMethod] = 0,
    choices: flags.DataFlags = flags.ANY_DATA,
    weights: flags.Weights = None,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    """Find the directions in which the rows vary most.

    Without -k or --variance it keeps every component, or 50 once rows and columns both pass 5,000.

    Example: `eigenspace pca flowers.csv --scale --label species --report flowers.html`

    Parameters
    ----------
    scale
        Divide each column by its standard deviation. Use it when columns have different units.
    whiten
        Give the scores unit variance.
    varimax
        Turn the loadings so that each component has a few large ones. Scores and the model are not turned.
    svd_solver
        The route to the answer. All give the same one; auto picks the fastest.
    random_state
        The seed of parallel analysis and of the Krylov route's start.
    """
    opened = open_data(data, choices, scaling, weights)
    from eigenspace.cli.fitting import run_on_files
    from eigenspace.cli.training import Trainer
    from eigenspace.estimators.pca import PCA
    from eigenspace.report.pca import PCAAccount
    from eigenspace.report.varimax import VarimaxAccount

    model = PCA(
        flags.count_or_share(n_components, variance),
        center=center,
        scale=scale,
        whiten=whiten,
        ddof=ddof,
        missing="impute" if choices.missing == "impute" else "error",
        svd_solver=svd_solver,
        tol=tol,
        random_state=random_state,
    )

    def fit(trainer: Trainer) -> PCAAccount:
        is_wide = len(trainer.data.schema.features) > _LARGE
        if model.n_components is None and is_wide and trainer.rows_up_to(_LARGE + 1) > _LARGE:
            model.set_params(n_components=_COMPONENTS_WHEN_LARGE)
        trainer.fit(model)
        return VarimaxAccount(model) if varimax else PCAAccount(model)

    run_on_files(opened, fit, outputs)


def whiten(
    data: flags.Files,
    /,
    *,
    method: Annotated[Literal["zca", "pca", "zca-cor", "pca-cor", "cholesky"] | None, InMethod] = None,
    n_components: flags.Count = None,
    variance: flags.Share = None,
    rotation: Annotated[Path | None, InMethod] = None,
    regularization: Annotated[float, InMethod] = 0.0,
    center: flags.Center = True,
    ddof: flags.Ddof = 1,
    choices: flags.DataFlags = flags.ANY_DATA,
    weights: flags.Weights = None,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    """Turn the columns into uncorrelated ones of unit variance.

    Example: `eigenspace whiten flowers.csv --scores white.csv --model white.npz`

    Parameters
    ----------
    method
        The whitening transform. The default is zca, or pca with -k, --variance or --rotation.
    rotation
        A file with a k × k orthogonal matrix for the k components, applied after pca whitening.
    regularization
        Add this share of the mean variance to each direction's, so that noise is not blown up.
    """
    flags.refuse_imputing(choices, "whiten")
    opened = open_data(data, choices, scaling, weights)
    from eigenspace.cli.fitting import run_on_files, study
    from eigenspace.estimators.whitening import Whitening
    from eigenspace.io.stream import read_dataset

    kept = flags.count_or_share(n_components, variance)
    model = Whitening(
        method or ("zca" if kept is None and rotation is None else "pca"),
        n_components=kept,
        rotation=None if rotation is None else read_dataset([rotation], flags.ANY_DATA).values,
        regularization=regularization,
        center=center,
        ddof=ddof,
    )
    others = [] if rotation is None else [rotation]
    run_on_files(opened, partial(study, model), outputs, others)
