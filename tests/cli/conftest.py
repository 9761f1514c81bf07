import shlex

import pytest

from eigenspace.cli import main
from tests.cli.tables import write_tables


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        result = main(shlex.split(command))
        printed = capsys.readouterr()
        assert result == status, printed.err
        return printed

    return run


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
