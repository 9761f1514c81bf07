"""The commands that use a saved model: transform, inverse, predict, check and show."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from eigenspace.cli import flags
from eigenspace.io.request import Targets

if TYPE_CHECKING:
    from eigenspace.io.dataset import Dataset
    from eigenspace.io.output import Output
    from eigenspace.report.verdicts import Verdict


def transform(
    model: flags.ModelFile,
    data: flags.Files,
    /,
    *,
    y: flags.Responses = (),
    choices: flags.DataFlags = flags.ANY_DATA,
    output: flags.Destination = None,
    device: flags.Device = "cpu",
) -> None:
    """Give the scores of new rows under a saved model.

    Columns are matched by name, in any order. Others are set aside unless --keep names them. Under CCA and
    PLS-SVD, the responses get their scores too if the data holds them.

    Example: `eigenspace transform model.npz new.csv --keep species -o scores.csv`
    """
    from eigenspace.cli.saved import SavedModel
    from eigenspace.report.two_views import TwoViewAccount

    saved, targets = SavedModel(model, device), Targets()
    if isinstance(saved.account, TwoViewAccount):
        targets = Targets(y, needs_responses=True, default_columns=saved.account.usual_targets())
    elif y:
        raise ValueError(f"only CCA and PLS-SVD have scores for `y`, and {saved.holds}")
    saved.apply(saved.minding_holes(saved.account.scores, choices), data, choices, output, targets=targets)


def inverse(
    model: flags.ModelFile,
    data: flags.Files,
    /,
    *,
    choices: flags.DataFlags = flags.ANY_DATA,
    output: flags.Destination = None,
    overwrite: Annotated[bool, Parameter(group=flags.OUTPUT, negative=())] = False,
    device: flags.Device = "cpu",
) -> None:
    """Rebuild rows from their scores.

    The scores are found by name (PC1, PC2, ...), and the other columns are carried through. Under a model
    of images, -o can also name a directory, as in rebuilt/, or an image file.

    Example: `eigenspace inverse model.npz scores.csv -o rebuilt.csv`

    Parameters
    ----------
    overwrite
        Replace images that are there already. They may be the originals, so by default that is refused.
    """
    from eigenspace.cli.saved import SavedModel

    saved = SavedModel(model, device)
    if not hasattr(saved.model, "inverse_transform"):
        raise ValueError(f"{saved.holds}, which cannot rebuild rows from their scores")
    flags.refuse_imputing(choices, "inverse")
    saved.apply(saved.account.rebuilt, data, choices, output, takes_scores=True, overwrite=overwrite)


def predict(
    model: flags.ModelFile,
    data: flags.Files,
    /,
    *,
    y: flags.Responses = (),
    alpha: flags.Alpha = None,
    choices: flags.DataFlags = flags.ANY_DATA,
    output: flags.Destination = None,
    device: flags.Device = "cpu",
) -> None:
    """Predict the class or the responses of new rows, under a model from lda, pls or cca.

    Where the data holds the true values, the error of the predictions goes to standard error. Under PLS,
    a column flags the rows that lie outside the calibration.

    Example: `eigenspace predict model.npz new.csv -o predictions.csv`
    """
    from eigenspace.cli.saved import SavedModel
    from eigenspace.report.control_verdicts import CalibrationVerdict
    from eigenspace.report.verdicts import ClassVerdict, ResponseVerdict

    saved = SavedModel(model, device)
    account: Any = saved.account
    if hasattr(account.model, "identify"):
        raise ValueError(f"{model} recognises faces; use: eigenspace faces identify {model} IMAGES")
    if not (hasattr(account.model, "predict") and hasattr(account, "predictions")):
        raise ValueError(f"{saved.holds}, which predicts nothing; use transform for its scores")
    if y and "y" not in account.usual_targets():
        raise ValueError(f"{model} predicts classes, so name the true ones with `label`, not `y`")
    flags.refuse_imputing(choices, "predict")
    control = saved.control(alpha)

    def compute(rows: Dataset) -> Output:
        predictions: Output = account.predictions(rows)
        return control.flagged(rows, predictions) if control else predictions

    targets = Targets(y, default_columns=account.usual_targets())
    verdicts: list[Verdict] = [
        ResponseVerdict(account) if "y" in targets.default_columns else ClassVerdict(account.model.classes_),
        *([CalibrationVerdict(control)] if control else []),
    ]
    width = len(account.responses if "y" in targets.default_columns else account.model.classes_)
    saved.apply(compute, data, choices, output, targets=targets, verdicts=verdicts, result_width=width)


def check(
    model: flags.ModelFile,
    data: flags.Files,
    /,
    *,
    alpha: flags.Alpha = None,
    training: flags.Training = False,
    choices: flags.DataFlags = flags.ANY_DATA,
    output: flags.Destination = None,
    device: flags.Device = "cpu",
) -> None:
    """Say which rows are odd, and why, under a model from pca, pls or kpca.

    Hotelling's T² is large for a row that is extreme within the components, and Q for one that breaks their
    pattern. Each comes with whether it is over its limit, and the column that contributes most. The verdict
    goes to standard error. Under kpca there are the two distances alone.

    Example: `eigenspace check model.npz new.csv --alpha 0.01 -o checked.csv`
    """
    from eigenspace.cli.saved import SavedModel
    from eigenspace.report.control_verdicts import CheckVerdict
    from eigenspace.report.kernel_pca import KernelPCAAccount

    saved = SavedModel(model, device)
    if control := saved.control(alpha, training):
        checks, verdicts = control.checks, [CheckVerdict(control)]
    elif isinstance(saved.account, KernelPCAAccount):
        checks, verdicts = saved.account.checks, []
    else:
        raise ValueError(f"check needs a model from pca, pls or kpca, and {saved.holds}")
    saved.apply(saved.minding_holes(checks, choices), data, choices, output, verdicts=verdicts)


def show(model: flags.ModelFile, /, *, json: flags.Json = False) -> None:
    """Describe a saved model.

    Example: `eigenspace show model.npz --json`
    """
    from eigenspace.cli.saved import SavedModel
    from eigenspace.cli.summary import print_account

    print_account(SavedModel(model).account, as_json=json)
