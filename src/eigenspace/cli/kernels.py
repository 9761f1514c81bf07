"""The command that fits kernel PCA."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from eigenspace.cli import flags
from eigenspace.cli.flags import InMethod
from eigenspace.cli.opening import list_inputs
from eigenspace.io.messages import format_list

_USUAL_COMPONENTS = 10

Kernel = Literal["rbf", "laplacian", "poly", "sigmoid", "cosine", "linear", "precomputed"]
Landmarks = Annotated[flags.Whole, Parameter(name=["--landmarks", "--n-landmarks"])]


def kpca(
    data: flags.Files,
    /,
    *,
    n_components: flags.Count = None,
    variance: flags.Share = None,
    kernel: Annotated[Kernel, InMethod] = "rbf",
    gamma: Annotated[float | Literal["median"] | None, InMethod] = None,
    degree: Annotated[float | None, InMethod] = None,
    coef0: Annotated[float | None, InMethod] = None,
    center: Annotated[bool, InMethod] = True,
    n_landmarks: Landmarks = None,
    eigen_solver: Annotated[Literal["auto", "dense", "krylov", "arpack", "randomized"], InMethod] = "auto",
    tol: flags.Tolerance = None,
    random_state: Annotated[int, InMethod] = 0,
    choices: flags.DataFlags = flags.ANY_DATA,
    outputs: flags.Outputs = flags.NO_FILES,
    device: flags.Device = "cpu",
) -> None:
    """Find principal components that may curve, in the feature space of a kernel.

    Without -k or --variance it keeps 10 components. A saved model holds training rows.

    Example: `eigenspace kpca flowers.csv --label species --report flowers.html`

    Parameters
    ----------
    kernel
        How alike two rows are. With precomputed, DATA is the square matrix of the kernel's values.
    gamma
        The kernel's scale: a number, or median to take it from the median distance between rows. The default
        is median for rbf and laplacian, and 1 over the count of columns for poly and sigmoid.
    degree
        The power of the poly kernel. The default is 3.
    coef0
        The constant of the poly and sigmoid kernels. The default is 1.
    center
        Subtract the mean in feature space.
    n_landmarks
        Approximate the kernel from this many rows, in time and memory that grow only as the rows do.
    eigen_solver
        The route to the answer. All give the same one; auto picks the fastest.
    random_state
        The seed of the landmarks and of the Krylov route's start.
    """
    from eigenspace.cli.fitting import run
    from eigenspace.cli.training import Trainer, columns_of
    from eigenspace.core.backend import as_numpy
    from eigenspace.estimators.kernel_pca import KernelPCA
    from eigenspace.io.stream import open_stream
    from eigenspace.report.kernel_pca import PARAMETERS, KernelPCAAccount

    flags.refuse_imputing(choices, "kpca")
    if outputs.loadings:
        raise ValueError("kernel components are not mixes of the columns, so there are no `loadings`")
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    given = {name: value for name, value in given.items() if value is not None}
    if unused := given.keys() - PARAMETERS.get(kernel, ()):
        name = min(unused)
        kernels = format_list([each for each, names in PARAMETERS.items() if name in names])
        raise ValueError(f"`{name}` does nothing under `kernel={kernel}`; it is for {kernels}")
    model = KernelPCA(
        flags.count_or_share(n_components, variance),
        kernel=kernel,
        gamma="median" if kernel in ("rbf", "laplacian") else None,
        center=center,
        n_landmarks=n_landmarks,
        eigen_solver=eigen_solver,
        tol=tol,
        random_state=random_state,
    ).set_params(**given)

    def study(trainer: Trainer) -> KernelPCAAccount:
        rows = trainer.data.schema
        if model.n_components is None:
            dimensions = len(rows.features) if kernel in ("linear", "cosine") else rows.n_rows
            most = min(rows.n_rows - center, dimensions, n_landmarks or rows.n_rows)
            model.set_params(n_components=max(1, min(_USUAL_COMPONENTS, most)))
        return KernelPCAAccount(model, as_numpy(model.fit_transform(columns_of(rows, trainer.move))))

    read = partial(open_stream, data, choices, is_streamed=False)
    run(
        read,
        study,
        outputs,
        list_inputs(data, choices),
        flags.Scaling(device=device),
        choices.stack == "cube",
    )
