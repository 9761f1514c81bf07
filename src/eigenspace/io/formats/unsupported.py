"""Names for the formats that cannot be read, so that the error does not blame the encoding."""

from pathlib import Path

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")

_EXTENSIONS = {
    "a Numbers spreadsheet": ".numbers",
    "an R data file": ".rds .rdata .rda",
    "an Arrow or Feather file": ".arrow .feather .ipc",
    "an ORC or Avro file": ".orc .avro",
    "a NetCDF file": ".nc .nc4",
    "a FITS file": ".fits",
    "a JCAMP-DX spectrum": ".jdx .dx .jcm",
    "an instrument's binary spectrum": ".spc .spa .wdf .sp",
    "an ENVI image": ".hdr .bil .bip .bsq",
    "a mass spectrometry file": ".mzml .mzxml .imzml",
    "a flow cytometry file": ".fcs",
    "a JMP or Minitab file": ".jmp .mtw .mpj .mwx",
    "a database": ".sqlite .sqlite3 .db .mdb .accdb .duckdb",
    "a file of byte or integer vectors": ".bvecs .ivecs",
    "an archive": ".zip .tar .tar.gz .tgz .bz2 .xz .zst .7z .rar",
    "a pickle": ".pkl .pickle .joblib .pt .pth",
    "a JSON file": ".json .jsonl .ndjson .json.gz .jsonl.gz",
    "a document": ".xml .html .htm .pdf .doc .docx",
}
_SIGNATURES = {
    (b"PK\x03\x04",): "a zip archive, such as an xlsx or npz file",
    (b"\xd0\xcf\x11\xe0",): "an xls or other Office file",
    (b"PAR1",): "a Parquet file",
    (b"\x93NUMPY",): "an npy file",
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): "a MATLAB file",
    (b"\x89HDF",): "an HDF5 file",
    (b"$FL2@", b"$FL3@"): "an SPSS file",
    (b"<stata_dta>",): "a Stata file",
    (b"HEADER RECORD***",): "a SAS transport file",
    (b"ARROW1", b"FEA1"): "an Arrow or Feather file",
    (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"): "an R data file",
    (b"CDF\x01", b"CDF\x02"): "a NetCDF file",
    (b"SQLite format 3",): "an SQLite database",
    (b"##TITLE=",): "a JCAMP-DX spectrum",
    (b"\n\n\xfe\xfe",): "a Bruker OPUS spectrum",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a pickle",
    (b"%PDF-",): "a PDF document",
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): "an image",
    (b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"): "a compressed archive",
}
SIGNATURE_BYTES = 16


def find_unsupported_format(path: Path) -> str | None:
    name = path.name.lower()
    return next(
        (kind for kind, endings in _EXTENSIONS.items() if name.endswith(tuple(endings.split()))), None
    )


def identify_signature(head: bytes) -> str | None:
    """Return the format that a file's first bytes show, if it is not delimited text."""
    return next((kind for signatures, kind in _SIGNATURES.items() if head.startswith(signatures)), None)
