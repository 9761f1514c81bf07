"""A new linear method needs a function of a few lines to become a command, and no account."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cyclopts import App
from numpy.testing import assert_allclose

from eigenspace import PCA
from eigenspace.cli import flags
from eigenspace.cli.fitting import run_on_files, study
from eigenspace.cli.opening import open_data
from tests.cli.tables import FEATURES, TABLE


class Newcomer(PCA):
    pass


def newcomer(
    data: flags.Files,
    /,
    *,
    n_components: flags.Count = None,
    choices: flags.DataFlags = flags.ANY_DATA,
    outputs: flags.Outputs = flags.NO_FILES,
    scaling: flags.Scaling = flags.ON_THIS_MACHINE,
) -> None:
    run_on_files(open_data(data, choices, scaling), partial(study, Newcomer(n_components)), outputs)


@pytest.mark.usefixtures("tables")
def test_it_gets_a_summary_json_scores_loadings_and_a_report(capsys):
    app = App(default_command=newcomer, result_action="return_value")
    app("all.csv --columns a:e -k 2 -o s.npy --loadings l.npy --report r.html")
    assert "Newcomer of all.csv\nThe model makes 2 scores from 5 columns." in capsys.readouterr().out
    variances = np.linalg.eigvalsh(TABLE[FEATURES].cov())[:-3:-1]
    assert_allclose(np.load("s.npy").var(axis=0, ddof=1), variances)
    assert "<svg" in Path("r.html").read_text("utf-8")
    app("all.csv --columns a:e -k 2 --json")
    assert_allclose(json.loads(capsys.readouterr().out)["loadings"], np.load("l.npy"))
