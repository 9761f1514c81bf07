from pathlib import Path

import pytest

from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import read_dataset


@pytest.fixture
def read_rows(tmp_path, monkeypatch):
    """Save lists of cells, or text, as t.csv in a temporary working directory, and read it."""
    monkeypatch.chdir(tmp_path)

    def read_rows(rows, **options):
        text = rows if isinstance(rows, str) else "".join(",".join(map(str, row)) + "\n" for row in rows)
        Path("t.csv").write_text(text, encoding="utf-8")
        return read_dataset([Path("t.csv")], ReadOptions(**options))

    return read_rows
