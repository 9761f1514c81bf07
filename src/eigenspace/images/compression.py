"""Images as a few rounded numbers: from each image's own SVD, or in a shared basis of eigenfaces.

Both are orthonormal, so rounding a number to a multiple of Δ adds about Δ²/12 to the squared error wherever
it is. One step therefore suits all the numbers of an image.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.projection import reciprocal
from eigenspace.core.routes.request import Request
from eigenspace.core.threads import map_ranges, pieces
from eigenspace.estimators import parameters
from eigenspace.images.pixels import WHITE, grey_level_errors
from eigenspace.io.compressed import FINGERPRINT_BYTES, NO_BASIS, Compressed, Record
from eigenspace.io.messages import quote_name

if TYPE_CHECKING:
    # Compressing without a basis should not wait for scikit-learn.
    from eigenspace.images.eigenfaces import Eigenfaces

# The step for each coarseness, for pixels in [0, 1]: from 1/64 of a grey level, doubling every 12.
STEPS = 2 ** (np.arange(256) / 12 - 6) / WHITE
# At a given rank, rounding may cost this many decibels. A face of Yale B then takes 188 bytes at rank 400.
ROUNDING_LOSS = 0.25
# At a given PSNR, the components left out of an SVD may take this share of the error; rounding has the rest.
TRUNCATION_SHARE = 0.5
# Brightness and two differences of colours, orthonormal. The differences are small, and so cheap to store.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
BLOCK_PIXELS = 4_000_000
GROUP_PIXELS = 1_000_000
# An image's own SVD and its rounding take as long as this many multiplications for each pixel.
PIXEL_COST = 4000


@dataclass(frozen=True)
class Goal:
    """A rank, or the least PSNR in decibels. With neither, every component is used."""

    rank: int | None = None
    psnr: float | None = None

    def __post_init__(self) -> None:
        if self.rank is not None and self.psnr is not None:
            raise ValueError("pass `rank` or `psnr`, not both")
        if self.rank is not None and not parameters.is_count(self.rank):
            raise ValueError(f"`rank` must be a count from 1 up, not {self.rank!r}")
        if self.psnr is not None:
            parameters.number("psnr", self.psnr, 0, 100, strict=True)


def psnr(images: Array, restored: Array) -> Array:
    """(n,) The peak signal-to-noise ratio of 8-bit `restored` images, in decibels."""
    with np.errstate(divide="ignore"):
        return 20 * np.log10(WHITE / grey_level_errors(images, np.divide(restored, WHITE, dtype=np.float32)))


def encode(
    names: Sequence[str], images: Iterable[Array], goal: Goal, basis: Eigenfaces | None = None
) -> tuple[Compressed, Array]:
    """The contents of a file, and the PSNR of each image as it comes back. Images are floats in [0, 1]."""
    if basis is None:
        results = [result for group in _groups(names, images) for result in _encode_group(group, goal)]
    else:
        results, rest = [], iter(images)
        for span in pieces(slice(0, len(names)), BLOCK_PIXELS // basis.n_features_in_):
            block = np.stack([next(rest) for _ in names[span]])
            results += _encode_block(names[span], block, basis, goal)
    records, reached = zip(*results, strict=True)
    return Compressed(records, NO_BASIS if basis is None else fingerprint(basis, records)), np.array(reached)


def fingerprint(basis: Eigenfaces, records: Sequence[Record]) -> bytes:
    """Identifies the part of a basis that these records use."""
    digest = hashlib.sha256()
    for array in (basis.mean_face_, basis.eigenfaces_[: max(record.rank for record in records)]):
        digest.update(np.ascontiguousarray(array, "<f4").data)
    return digest.digest()[:FINGERPRINT_BYTES]


def decode(file: Compressed, basis: Eigenfaces | None) -> Iterator[Array]:
    """The images in order, in 8 bits. A missing or wrong basis is refused at once."""
    if file.fingerprint == NO_BASIS:
        if basis is not None:
            raise ValueError("these images were compressed without a basis; leave out `basis`")
        return map(_decode_alone, file.records)
    if basis is None:
        raise ValueError("these images were compressed in a shared basis; pass that model as `basis`")
    fits = all(r.shape == basis.image_shape_ and r.rank <= basis.n_components_ for r in file.records)
    if not fits or fingerprint(basis, file.records) != file.fingerprint:
        raise ValueError("`basis` is not the model that these images were compressed with")
    spans = pieces(slice(0, len(file.records)), BLOCK_PIXELS // basis.n_features_in_)
    return (image for span in spans for image in _decode_block(file.records[span], basis))


def _groups(names: Sequence[str], images: Iterable[Array]) -> Iterator[list[tuple[str, Array]]]:
    """Small images come together, to be shared among threads. A large one comes by itself."""
    group: list[tuple[str, Array]] = []
    for name, image in zip(names, images, strict=True):
        if group and sum(each.size for _, each in group) + image.size > GROUP_PIXELS:
            yield group
            group = []
        group.append((name, image))
    yield group


def _encode_group(group: Sequence[tuple[str, Array]], goal: Goal) -> Iterator[tuple[Record, float]]:
    work = PIXEL_COST * sum(image.size for _, image in group)
    parts = map_ranges(lambda span: [_encode_alone(*each, goal) for each in group[span]], len(group), work)
    return chain.from_iterable(parts)


def _encode_alone(name: str, image: Array, goal: Goal) -> tuple[Record, float]:
    """An image's own truncated SVD, stored as UΣ and VΣ, and the PSNR of what comes back."""
    matrix = (image @ OPPONENT.T).transpose(0, 2, 1) if image.ndim == 3 else image.astype(np.float64)
    matrix = matrix.reshape(len(image), -1)
    left, right = _factors(matrix, goal)
    exact = np.hstack([left, right])

    def record(coarseness: Array) -> Record:
        numbers = _rounded(exact, coarseness)
        numbers = numbers[numbers[:, : len(image)].any(axis=1) & numbers[:, len(image) :].any(axis=1)]
        return Record(name, image.shape, len(numbers), int(coarseness[0]), numbers.ravel())

    coarseness, reached = _coarsest(lambda c: psnr(image[None], _decode_alone(record(c))[None]), [name], goal)
    return record(coarseness), float(reached[0])


def _factors(matrix: Array, goal: Goal) -> tuple[Array, Array]:
    """The rows of (UΣ)ᵀ and (VΣ)ᵀ that the goal needs. The SVD is PCA without centring."""
    # Here, so that decompressing does not wait for the solvers to be imported.
    from eigenspace.images.face_space import principal_images

    request, energy = Request(count=min((goal.rank or len(matrix), *matrix.shape))), np.vdot(matrix, matrix)
    if goal.psnr is not None and energy:
        allowed = TRUNCATION_SHARE * matrix.size * 10 ** (-goal.psnr / 10)
        request = Request(share=max(1 - allowed / energy, 0.5))
    axes = principal_images(matrix, request, center=False).projection.basis
    left = (matrix @ axes).T
    return left, axes.T * np.linalg.norm(left, axis=1, keepdims=True)


def _decode_alone(record: Record) -> Array:
    height, width = record.shape[:2]
    factors = record.numbers.reshape(record.rank, height + int(np.prod(record.shape[1:])))
    left, right = np.hsplit(factors * STEPS[record.coarseness], [height])
    lengths = np.sqrt(np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1))
    matrix = (left.T * reciprocal(lengths)) @ right
    is_grey = len(record.shape) == 2
    return _eight_bits(matrix if is_grey else matrix.reshape(height, 3, width).transpose(0, 2, 1) @ OPPONENT)


def _encode_block(
    names: Sequence[str], images: Array, basis: Eigenfaces, goal: Goal
) -> Iterator[tuple[Record, float]]:
    scores = basis.transform(images, goal.rank and min(goal.rank, basis.n_components_))

    def records(coarseness: Array) -> list[Record]:
        rows = [np.trim_zeros(row, "b") for row in _rounded(scores, coarseness)]
        return [
            Record(name, basis.image_shape_, len(row), step, row)
            for name, row, step in zip(names, rows, coarseness.tolist(), strict=True)
        ]

    coarseness, reached = _coarsest(lambda c: psnr(images, _decode_block(records(c), basis)), names, goal)
    return zip(records(coarseness), reached.tolist(), strict=True)


def _decode_block(records: Sequence[Record], basis: Eigenfaces) -> Array:
    scores = np.zeros((len(records), max(1, *(record.rank for record in records))), basis.mean_face_.dtype)
    for row, record in zip(scores, records, strict=True):
        row[: record.rank] = record.numbers * STEPS[record.coarseness]
    return _eight_bits(basis.inverse_transform(scores))


def _coarsest(quality: Callable[[Array], Array], names: Sequence[str], goal: Goal) -> tuple[Array, Array]:
    """For each image, a coarseness that just meets the goal, and its PSNR, by bisection on real output."""
    coarseness = np.zeros(len(names), int)
    reached = quality(coarseness)
    needed = reached - ROUNDING_LOSS if goal.psnr is None else goal.psnr
    if (falls_short := reached < needed).any():
        place = int(falls_short.argmax())
        raise ValueError(
            f"{quote_name(names[place])} reaches only {reached[place]:.1f} dB this way; "
            "lower `psnr`, or give a `rank`"
        )
    for bit in 2 ** np.arange(8)[::-1]:
        trial = quality(coarseness + bit)
        is_enough = trial >= needed
        coarseness, reached = coarseness + bit * is_enough, np.where(is_enough, trial, reached)
    return coarseness, reached


def _rounded(values: Array, coarseness: Array) -> Array:
    return np.rint(values / STEPS[coarseness][:, None]).astype(np.int32)


def _eight_bits(images: Array) -> Array:
    return np.rint(np.clip(images, 0, 1) * WHITE).astype(np.uint8)
