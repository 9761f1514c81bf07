"""Where the preamble ends, which rows are the header, and where the data starts."""

from collections.abc import Sequence

from eigenspace.io.inference.body import Body
from eigenspace.io.inference.head import HeadRow, find_first_full_row
from eigenspace.io.inference.numeric_header import check_further_rows, is_numeric_header
from eigenspace.io.inference.preamble import check_preamble, find_later_header, find_start_of_data
from eigenspace.io.inference.word_header import extend_header_upward, find_word_header
from eigenspace.io.layout import Dialect
from eigenspace.io.request import ReadRequest


def find_header(rows: Sequence[HeadRow], body: Body, dialect: Dialect, request: ReadRequest) -> range:
    """Return the indices of the header's rows. An empty range is positioned at the first row of data."""
    options = request.options
    first_full = find_first_full_row(rows)
    header = find_word_header(rows, first_full, body, options.transpose)
    if options.header is False or options.header_rows == 0:
        start = header.start if header else find_start_of_data(rows, first_full, options)
        return range(start, start)
    if options.skip_rows is None and options.header_rows is None:
        header = find_later_header(rows, first_full, header, body, options.transpose) or header

    if not header and first_full < len(rows):
        if options.header or options.header_rows or is_numeric_header(rows, first_full, body, options):
            header = range(extend_header_upward(rows, first_full, body), first_full + 1)
        else:
            header = range(start := find_start_of_data(rows, first_full, options), start)
    if options.skip_rows is None and header.start < len(rows):
        check_preamble(rows, header, body, dialect)
    if options.header_rows and header:
        # The count may leave out sparse rows of group names, but not the first complete row.
        complete = next((index for index in header if all(rows[index].cells[1:])), header.start)
        start = max(header.start, complete + 1 - options.header_rows)
        return range(start, min(start + options.header_rows, len(rows)))
    if header:
        check_further_rows(rows, header, body, request)
    return header
