"""The commands that shrink images and bring them back: compress and decompress."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigenspace.cli import flags, image_flags
from eigenspace.cli.flags import InMethod
from eigenspace.cli.messages import tell, tell_notes
from eigenspace.io.images.options import ALL_IMAGES
from eigenspace.io.messages import format_count

_Output = Annotated[Path, Parameter(alias="-o", group=flags.OUTPUT)]
# Where the loss is hard to see in a photograph.
_USUAL_PSNR = 35.0


def compress(
    paths: image_flags.Images,
    /,
    *,
    basis: Annotated[Path | None, InMethod] = None,
    rank: flags.Whole = None,
    psnr: Annotated[float | None, InMethod] = None,
    choices: image_flags.Chosen = ALL_IMAGES,
    output: _Output,
    json: image_flags.Json = False,
) -> None:
    """Store images in one small file: each as its own truncated SVD, or all in a shared basis.

    Without --rank or --psnr it aims at 35 dB, or uses the whole basis.

    Example: `eigenspace compress people/ --basis faces.npz --rank 400 -o people.eigz`

    Parameters
    ----------
    basis
        A model from `faces fit`. Images are brought to its size, and it is needed again to decompress.
    rank
        Keep at most this many components of each image.
    psnr
        Keep each image at this peak signal-to-noise ratio or above, in decibels.
    output
        The file to write.
    """
    from eigenspace.cli.destinations import drafts, require_file
    from eigenspace.cli.summary import print_fields, print_page
    from eigenspace.images import compression
    from eigenspace.io.compressed import make_stored_names
    from eigenspace.io.images.index import index_images
    from eigenspace.io.output_kinds import COMPRESSED_IMAGES
    from eigenspace.report.reconstruction import compression_page, compression_results

    require_file("output", output)
    has_no_goal = basis is None and rank is None and psnr is None
    goal = compression.Goal(rank, _USUAL_PSNR if has_no_goal else psnr)
    model = None if basis is None else image_flags.load_basis(basis)
    shape = None if model is None else model.image_shape_
    size_and_color = () if shape is None else ((shape[0], shape[1]), len(shape) == 3)
    with drafts({"output": output}, [*paths, *filter(None, [basis])], COMPRESSED_IMAGES) as files:
        index = index_images(paths, choices).share_white_level()
        names = make_stored_names([each.name for each in index.files])
        images = (each.read_pixels(*size_and_color) for each in index.files)
        file, reached = compression.encode(names, images, goal, model)
        size = files["output"].path.write_bytes(file.to_bytes())
    if json:
        print_fields(compression_results(file.records, reached, size))
    else:
        print_page(compression_page(file.records, reached, size, output), name_width=60)
    tell_notes(index.list_warnings(shape))
    if deep_count := sum(each.white_level != 255 for each in index.files):
        tell(f"note: {format_count(deep_count, 'image')} of more than 8 bits will be restored in 8 bits")


def decompress(
    file: Path,
    /,
    *,
    basis: Annotated[Path | None, InMethod] = None,
    output: _Output,
    overwrite: Annotated[bool, Parameter(group=flags.OUTPUT, negative=())] = False,
) -> None:
    """Restore the images of a compressed file, under their names.

    Example: `eigenspace decompress people.eigz --basis faces.npz -o restored/`

    Parameters
    ----------
    file
        A file written by compress.
    basis
        The model that the images were compressed with, if any.
    output
        The folder to write in. It is made if need be.
    overwrite
        Replace images that are there already. They may be the originals, so by default that is refused.
    """
    from eigenspace.images.compression import decode
    from eigenspace.io.compressed import Compressed
    from eigenspace.io.images.writing import write_images

    contents = Compressed.read(file)
    images = decode(contents, None if basis is None else image_flags.load_basis(basis))
    names = [record.name for record in contents.records]
    write_images(output, names, images, overwrite=overwrite, inputs=[file, *filter(None, [basis])])
    tell(f"wrote {format_count(len(names), 'image')} in {output}")
