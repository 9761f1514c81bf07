"""The arguments and flags that the commands for images share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter, validators

from eigenspace.cli import flags
from eigenspace.cli.arguments import expand_wildcards
from eigenspace.io.images.options import ImageOptions, ImageSelection

if TYPE_CHECKING:
    from eigenspace.images.eigenfaces import Eigenfaces

CHOOSING = Group("Choosing images", sort_key=3)

Images = Annotated[
    list[Path],
    Parameter(
        name="IMAGES",
        converter=expand_wildcards,
        help="Image files, a .mat file, or folders: flat, or with a subfolder per person.",
    ),
]
Chosen = Annotated[ImageSelection, Parameter(name="*", group=CHOOSING, show_default=False)]
Formed = Annotated[ImageOptions, Parameter(name="*", group=CHOOSING, show_default=False)]
FaceModel = Annotated[Path, Parameter(help="A file written by `faces fit --model`.")]
Lighting = Annotated[
    bool,
    Parameter(group=flags.METHOD, help="Recognise by fine texture alone: for aligned faces in harsh light."),
]
FalseAccept = Annotated[
    float,
    Parameter(
        group=flags.METHOD,
        validator=validators.Number(gte=0, lte=1),
        help="About this share of strangers' images are taken for someone known. With 1, none is unknown.",
    ),
]
Json = Annotated[bool, Parameter(group=flags.OUTPUT, negative=(), help="Print one JSON object instead.")]

AS_THEY_ARE = ImageOptions()
FALSE_ACCEPT = 0.05


def load_face_model(path: Path) -> Any:
    from eigenspace.estimators.loading import load

    model = load(path).set_output(transform="default")
    if not hasattr(model, "image_shape_"):
        raise ValueError(f"{path} holds a {type(model).__name__}; make a model of images with faces fit")
    return model


def load_basis(path: Path) -> Eigenfaces:
    model = load_face_model(path)
    return getattr(model, "basis_", model)
