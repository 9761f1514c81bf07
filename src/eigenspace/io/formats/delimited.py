"""CSV, TSV and other delimited text, gzipped or not."""

from eigenspace.io.formats.unsupported import SIGNATURE_BYTES, identify_signature
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.text.lines import TextFile


def open_file(source: Source, request: ReadRequest) -> TextFile:
    with source.open() as file:
        signature = identify_signature(file.read(SIGNATURE_BYTES))
    if signature:
        raise ValueError(
            f"{source.name} is not delimited text but {signature}; "
            "give it the extension of its format, or save the data as CSV"
        )
    return TextFile(source)
