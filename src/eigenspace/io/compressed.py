"""The file that `compress` writes. docs/compression.md describes the format."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.io.images.files import MAX_PIXELS, get_image_suffixes
from eigenspace.io.messages import quote_name
from eigenspace.io.names import deduplicate_names

MAGIC, VERSION = b"EIGZ", 1
FINGERPRINT_BYTES = 8
NO_BASIS = bytes(FINGERPRINT_BYTES)
# A small file that claims more than this is not unpacked, and none is written.
MAX_UNPACKED_BYTES = 2**30
MAX_TOTAL_PIXELS = 2**32

_RECORD = struct.Struct("<HIIBIB")  # length of the name, height, width, channels, rank, coarseness
_ESCAPE = 255
_LOSSLESS = (".png", ".pgm", ".ppm", ".pnm", ".bmp", ".tif", ".tiff")
# In a name, these reach another directory or drive on some system.
_UNSAFE = str.maketrans("\\:\0", "___")


@dataclass(frozen=True)
class Record:
    """One image as whole numbers, each a multiple of the step that `coarseness` stands for."""

    name: str
    shape: tuple[int, ...]
    rank: int
    coarseness: int
    numbers: Array


@dataclass(frozen=True)
class Compressed:
    records: Sequence[Record]
    fingerprint: bytes = NO_BASIS

    def to_bytes(self) -> bytes:
        _check_total(self.records)
        body = b"".join(
            [
                *map(_pack_record_header, self.records),
                bytes(2),
                *(_encode_numbers(r.numbers) for r in self.records),
            ]
        )
        if len(body) > MAX_UNPACKED_BYTES:
            raise ValueError("these images are too many for one file; compress them in several parts")
        # Small numbers seldom repeat in runs, so plain Huffman coding usually wins.
        strategies = (zlib.Z_DEFAULT_STRATEGY, zlib.Z_FILTERED, zlib.Z_HUFFMAN_ONLY)
        compressors = [zlib.compressobj(wbits=-15, strategy=strategy) for strategy in strategies]
        deflated = min(
            (compressor.compress(body) + compressor.flush() for compressor in compressors), key=len
        )
        data = MAGIC + bytes([VERSION]) + self.fingerprint + deflated
        return data + _compute_checksum(data)

    @classmethod
    def read(cls, path: Path) -> Compressed:
        with path.open("rb") as file:
            data = file.read(len(MAGIC))
            if data != MAGIC:
                raise ValueError(f"{path} is not a file that `eigenspace compress` wrote")
            data += file.read(MAX_UNPACKED_BYTES)
        if (version := int.from_bytes(data[4:5])) > VERSION:
            raise ValueError(f"{path} is in format {version}, newer than this eigenspace reads; upgrade it")
        try:
            if data[-4:] != _compute_checksum(data[:-4]):
                raise ValueError("its checksum does not match")
            fingerprint, decompressor = data[5 : 5 + FINGERPRINT_BYTES], zlib.decompressobj(-15)
            body = decompressor.decompress(data[5 + FINGERPRINT_BYTES : -4], MAX_UNPACKED_BYTES)
            if not decompressor.eof:
                raise ValueError(f"it ends early, or unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            return cls(_read_records(io.BytesIO(body), fingerprint != NO_BASIS), fingerprint)
        except (ValueError, zlib.error, struct.error) as error:
            raise ValueError(f"{path} is damaged or incomplete: {error}") from None


def make_stored_names(names: Sequence[str]) -> list[str]:
    """Distinct names to restore images under. A format that would lose more becomes PNG."""
    paths = [PurePosixPath(name.translate(_UNSAFE)) for name in names]
    stems = [
        str(path.with_suffix("") if path.suffix.lower() in get_image_suffixes() else path) for path in paths
    ]
    suffixes = [path.suffix if path.suffix.lower() in _LOSSLESS else ".png" for path in paths]
    return [stem + suffix for stem, suffix in zip(deduplicate_names(stems), suffixes, strict=True)]


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _pack_record_header(record: Record) -> bytes:
    name, sides = record.name.encode(errors="surrogateescape"), (*record.shape, 1)[:3]
    return _RECORD.pack(len(name), *sides, record.rank, record.coarseness) + name


def _encode_numbers(numbers: Array) -> bytes:
    """0, −1, 1, −2, ... become the bytes 0, 1, 2, 3, ...; the few that do not fit follow in four bytes."""
    folded = np.abs(2 * numbers.astype(np.int64)) - (numbers < 0)
    small, large = np.minimum(folded, _ESCAPE), folded[folded >= _ESCAPE]
    return small.astype(np.uint8).tobytes() + large.astype("<u4").tobytes()


def _decode_numbers(body: io.BytesIO, count: int) -> Array:
    folded = np.frombuffer(body.read(count), np.uint8, count).astype(np.uint32)
    large = np.flatnonzero(folded == _ESCAPE)
    folded[large] = np.frombuffer(body.read(4 * len(large)), "<u4", len(large))
    return (folded >> 1).view(np.int32) ^ -(folded & 1).view(np.int32)


def _read_records(body: io.BytesIO, has_basis: bool) -> list[Record]:
    headers = []
    while (start := body.read(2)) != bytes(2):
        length, height, width, channels, rank, coarseness = _RECORD.unpack(
            start + body.read(_RECORD.size - 2)
        )
        name = _check_name(body.read(length).decode(errors="surrogateescape"))
        max_rank = height * width * channels if has_basis else min(height, width * channels)
        if channels not in (1, 3) or not 0 < height * width <= MAX_PIXELS or rank > max_rank:
            raise ValueError(
                f"{quote_name(name)} claims rank {rank:,} and {height:,} × {width:,} × {channels} pixels"
            )
        shape = (height, width) if channels == 1 else (height, width, channels)
        headers.append(
            (name, shape, rank, coarseness, rank * (1 if has_basis else height + width * channels))
        )
    records = [Record(*header[:4], _decode_numbers(body, header[4])) for header in headers]
    if body.read(1) or not records or len({record.name for record in records}) < len(records):
        raise ValueError("its list of images does not fit its contents")
    _check_total(records)
    return records


def _check_name(name: str) -> str:
    is_inside = name == name.translate(_UNSAFE) and {"", ".", ".."}.isdisjoint(name.split("/"))
    if not is_inside or PurePosixPath(name).suffix.lower() not in _LOSSLESS:
        raise ValueError(f"the name {quote_name(name)} is not that of an image inside the directory")
    return name


def _check_total(records: Sequence[Record]) -> None:
    if sum(record.shape[0] * record.shape[1] for record in records) > MAX_TOTAL_PIXELS:
        raise ValueError(f"one file can hold {MAX_TOTAL_PIXELS:,} pixels in all, and these are more")
