"""The command in a process of its own, where it holds back imports."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from PIL import Image

from tests.cli.tables import TABLE, assert_same
from tests.portraits import photograph

pytestmark = pytest.mark.usefixtures("tables")

SCRIPT = """
import atexit, sys
from eigenspace.cli import run_and_exit
atexit.register(lambda: open("modules", "w").write(" ".join(sys.modules)))
run_and_exit()
"""


def in_own_process(command):
    """What it prints, and the modules that it imported."""
    done = subprocess.run([sys.executable, "-c", SCRIPT, *command.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, set(Path("modules").read_text().split())


def test_pca_imports_nothing_that_it_does_not_use():
    _, modules = in_own_process("pca all.csv -o scores.csv --model m.npz")
    others = {"eigenspace.report.pls", "eigenspace.images.eigenfaces", "numpy.testing", "numpy.f2py"}
    assert not modules & {"pandas", "scipy.stats.distributions", "sklearn.metrics", "matplotlib", *others}


def test_compressing_without_a_basis_imports_no_estimator():
    Image.fromarray(photograph()).save("a.png")
    assert "sklearn" not in in_own_process("compress a.png -o a.eigz")[1]


def test_what_was_held_back_arrives_when_it_is_needed(run):
    command = "pls all.csv --y u --cv 4 --json --model m.npz"
    assert_same(json.loads(in_own_process(command)[0]), json.loads(run(command).out))


def test_times_in_nanoseconds_serve_as_groups_and_as_names(run):
    times = pa.array(TABLE.index % 7 + 1, pa.int64()).cast(pa.timestamp("ns"))
    table = pa.table({name: TABLE[name] for name in ("a", "b", "u")} | {"when": times})
    pyarrow.parquet.write_table(table, "timed.parquet")
    for flags in ("pls --y u --groups when --keep when -o s.csv", "pca --id when", "lda --label when"):
        name, rest = flags.split(" ", 1)
        command = f"{name} timed.parquet {rest} --report r.html"
        assert in_own_process(command)[0] == run(command).out
