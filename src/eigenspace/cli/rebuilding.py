"""The command that rebuilds images from eigenfaces: faces reconstruct."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigenspace.cli import flags, image_flags
from eigenspace.cli.image_flags import Chosen, FaceModel, Images
from eigenspace.cli.messages import tell, tell_notes
from eigenspace.io.images.options import ALL_IMAGES
from eigenspace.io.messages import format_count

_RANKS = (25, 50, 100, 200, 400, 800, 1600)
# More rows than this make a picture too tall to look at.
_MOST_DRAWN = 20


def reconstruct(
    model: FaceModel,
    paths: Images,
    /,
    *,
    ranks: Annotated[str | None, Parameter(group=flags.METHOD)] = None,
    choices: Chosen = ALL_IMAGES,
    output: Annotated[Path | None, Parameter(alias="-o", group=flags.OUTPUT)] = None,
    json: image_flags.Json = False,
) -> None:
    """Rebuild any image from more and more eigenfaces, and give each error in grey levels of 255.

    Example: `eigenspace faces reconstruct faces.npz dog.jpg -o dog.png`

    Parameters
    ----------
    ranks
        How many eigenfaces to use, as in 25,50,100. The default is 25, 50, ... 1600, or all that there are.
    output
        Draw each image beside its reconstructions in this PNG, JPEG, PDF or SVG file.
    """
    from eigenspace.cli.destinations import drafts
    from eigenspace.cli.summary import print_fields, print_page
    from eigenspace.images.pixels import errors_by_rank
    from eigenspace.io.images.sets import read_image_set
    from eigenspace.io.output_kinds import FIGURE
    from eigenspace.report.reconstruction import PICTURE_SUFFIXES, draw_reconstructions, errors_page

    if output and output.suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(
            f"cannot draw in {output}: its extension must be one of {', '.join(PICTURE_SUFFIXES)}"
        )
    asked, basis = _RANKS if ranks is None else _parse_ranks(ranks), image_flags.load_basis(model)
    used = sorted({min(rank, basis.n_components_) for rank in asked})
    with drafts({"output": output}, [model, *paths], FIGURE) as files:
        images = read_image_set(paths, choices, basis.image_shape_)
        pixels = images.images
        errors = errors_by_rank(pixels, (basis.reconstruct(pixels, rank) for rank in used))
        for draft in files.values():
            draw_reconstructions(basis, pixels[:_MOST_DRAWN], used, images.names, draft.path)
    if json:
        print_fields({"files": images.names, "ranks": used, "errors": errors})
    else:
        print_page(errors_page(images.names, used, errors))
    tell_notes(images.warnings)
    if max(asked) > basis.n_components_:
        tell(f"note: the model has only {format_count(basis.n_components_, 'eigenface')}")
    if files:
        tell(f"wrote {output}" + f", with the first {_MOST_DRAWN} images" * (len(pixels) > _MOST_DRAWN))


def _parse_ranks(text: str) -> list[int]:
    ranks = text.replace(",", " ").split()
    if not ranks or not all(rank.isdecimal() and int(rank) for rank in ranks):
        raise ValueError(f"`ranks` takes counts from 1 up, as in 25,50,100, not {text!r}")
    return [*map(int, ranks)]
