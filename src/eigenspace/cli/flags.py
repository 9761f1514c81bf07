"""The arguments and flags that commands share, each declared once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from cyclopts import Group, Parameter, Token, validators

from eigenspace.cli.arguments import expand_wildcards
from eigenspace.io.options import ReadOptions

Rule = Literal["gavish-donoho", "parallel", "mle"]

METHOD = Group("Method", sort_key=1)
_VALIDATION = Group("Cross-validation", sort_key=2)
_DATA = Group("Choosing data", sort_key=3)
OUTPUT = Group("Output", sort_key=4)
_SCALING = Group("Scaling out", sort_key=5)
InMethod = Parameter(group=METHOD)

Files = Annotated[
    list[Path],
    Parameter(
        converter=expand_wildcards,
        help="CSV or TSV (gzipped too, or - for standard input), xlsx, Parquet, npy, npz, mat, fvecs, "
        "Matrix Market, h5ad, HDF5, zarr, SPSS, Stata, SAS, or images. Several files are one data set.",
    ),
]
ModelFile = Annotated[Path, Parameter(help="A file written by --model.")]
DataFlags = Annotated[
    ReadOptions, Parameter(name="*", group=_DATA, consume_multiple=True, show_default=False)
]
Weights = Annotated[
    str | None, Parameter(group=_DATA, help="The column that says how many times each row counts.")
]
Destination = Annotated[
    Path | None,
    Parameter(
        alias="-o",
        group=OUTPUT,
        help="A CSV, TSV, Parquet, npy or npz file, or TIFF for a cube. By default, CSV is printed.",
    ),
]
Device = Annotated[str, Parameter(group=_SCALING, help="Where to compute: cpu, or cuda or cuda:N for a GPU.")]
Json = Annotated[
    bool, Parameter(group=OUTPUT, negative=(), help="Print the model as one JSON object, not the summary.")
]


def _whole_number(text: str, least: int, alternative: str) -> int:
    """Cyclopts would round 0.95 to 1."""
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"Give a whole number from {least}{alternative}.")
    return int(text)


def _positive(_: object, tokens: Sequence[Token]) -> int:
    return _whole_number(tokens[0].value, 1, "")


def _count(_: object, tokens: Sequence[Token]) -> int:
    return _whole_number(
        tokens[0].value, 1, "; pca, whiten and kpca take a share of the variance as --variance"
    )


def _count_or_rule(_: object, tokens: Sequence[Token]) -> int | str:
    if (text := tokens[0].value.lower()) in get_args(Rule):
        return text
    return _whole_number(text, 1, f", or {', '.join(get_args(Rule))}; a share of the variance is --variance")


def _folds(_: object, tokens: Sequence[Token]) -> int | str:
    return "loo" if tokens[0].value.lower() == "loo" else _whole_number(tokens[0].value, 2, ", or loo")


def _numbers(_: object, tokens: Sequence[Token]) -> list[float]:
    try:
        return [float(text) for token in tokens for text in token.value.replace(",", " ").split()]
    except ValueError:
        raise ValueError("Give numbers, separated by spaces or commas.") from None


Folds = Annotated[int | Literal["loo"] | None, Parameter(converter=_folds, show_choices=False)]
Whole = Annotated[int | None, Parameter(group=METHOD, converter=_positive)]
Count = Annotated[
    Whole, Parameter(name=["--n-components", "-k"], converter=_count, help="How many components to keep.")
]
CountOrRule = Annotated[
    int | Rule | None,
    Parameter(
        name=["--n-components", "-k"],
        group=METHOD,
        converter=_count_or_rule,
        show_choices=False,
        help="How many components to keep: a number, or gavish-donoho, parallel or mle to keep those that "
        "stand above the noise.",
    ),
]
Alpha = Annotated[
    float | None,
    Parameter(
        group=METHOD,
        validator=validators.Number(gt=0, lt=1),
        help="The share of ordinary rows that exceed each control limit. The default is 0.05.",
    ),
]
Training = Annotated[
    bool,
    Parameter(group=METHOD, negative=(), help="Use the limits for the rows that the model was fitted to."),
]
MostComponents = Annotated[
    Whole, Parameter(help="The most components that cross-validation tries. The default is 20.")
]
Priors = Annotated[
    list[float] | None,
    Parameter(
        group=METHOD,
        converter=_numbers,
        consume_multiple=True,
        help="How likely each class is beforehand, in the classes' sorted order. By default, their sizes.",
    ),
]
Responses = Annotated[
    tuple[str, ...],
    Parameter(
        name="--y",
        group=_DATA,
        consume_multiple=True,
        show_default=False,
        help="The responses: columns, given as for --columns, or a file and optionally its columns.",
    ),
]
Tolerance = Annotated[
    float | None, Parameter(group=METHOD, help="The residual at which the Krylov route stops.")
]
Share = Annotated[
    float | None,
    Parameter(
        group=METHOD,
        validator=validators.Number(gt=0, lt=1),
        help="Keep the fewest components that hold this share of the variance, such as 0.95.",
    ),
]
Center = Annotated[bool, Parameter(group=METHOD, help="Subtract each column's mean.")]
Ddof = Annotated[float, Parameter(group=METHOD, help="Variances are divided by the count of rows less this.")]


@Parameter(name="*", group=_VALIDATION)
@dataclass(frozen=True, kw_only=True)
class Validation:
    """How a model is tried on rows that it has not seen.

    Parameters
    ----------
    cv
        The count of folds, or loo to leave out each row or group in turn.
    groups
        The column whose equal values mark replicates, which stay in one fold. By default, the row names.
    random_state
        The seed that shuffles the rows into folds.
    """

    cv: Folds = None
    groups: str | None = None
    random_state: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0

    @property
    def is_asked_for(self) -> bool:
        return self.cv is not None or self.groups is not None


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What a fitting command writes.

    Parameters
    ----------
    model
        Save the model to this npz file, for transform, predict and the other commands that use one.
    scores
        Write the transformed rows to this CSV, TSV, Parquet, npy or npz file; - is standard output.
        A cube's scores are component images in a TIFF or npy file.
    loadings
        Write each column's loadings to this file, in the same formats.
    report
        Write a report to this HTML file.
    """

    model: Path | None = None
    scores: Annotated[Path | None, Parameter(alias="-o")] = None
    loadings: Path | None = None
    report: Path | None = None
    json: Json = False


@Parameter(name="*", group=_SCALING)
@dataclass(frozen=True, kw_only=True)
class Scaling:
    """How a fit goes beyond one processor.

    Parameters
    ----------
    mergeable
        Keep the moments in the saved model, so that the merge command can join it with models of other rows.
    scheduler
        Fit on the Dask cluster at this address. Its workers must see the files at the same paths.
    """

    mergeable: Annotated[bool, Parameter(negative=())] = False
    scheduler: str | None = None
    device: Device = "cpu"


ON_THIS_MACHINE = Scaling()
ANY_DATA = ReadOptions()
NO_FILES = Outputs()
NO_VALIDATION = Validation()


def count_or_share[Counted](count: Counted | None, share: float | None) -> Counted | float | None:
    if count is not None and share is not None:
        raise ValueError("pass `n_components` or `variance`, not both")
    return share if count is None else count


def refuse_imputing(choices: ReadOptions, what: str) -> None:
    """Only a PCA can fill in missing cells."""
    if choices.missing == "impute":
        raise ValueError(
            f'{what} cannot fill in missing cells: `missing="impute"` is for pca, and for transform and '
            'check under its models; pass `missing="drop"` to leave out those rows'
        )
