import json
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from eigenspace.io import sizes
from tests.reference import peak_bytes


def test_json_and_predict_hold_no_matrix_over_all_rows_or_classes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizes, "BATCH_BYTES", 1 << 20)
    monkeypatch.setattr("eigenspace.estimators.lda.BLOCK_ENTRIES", 50_000)
    rng, y = np.random.default_rng(0), np.arange(4000) % 1000
    values = rng.normal(size=(1000, 4))[y] + 1e-3 * rng.normal(size=(4000, 4))
    pd.DataFrame(values, columns=list("abcd")).assign(kind=y).to_csv("in.csv", index=False)
    run("lda in.csv --label kind --model m.npz")
    with Path("result.json").open("w") as file, redirect_stdout(file):
        assert peak_bytes(lambda: run("lda in.csv --label kind --json")) < 8 * 1000 * 1000
    assert json.loads(Path("result.json").read_text())["training_confusion"] == (4 * np.eye(1000)).tolist()
    assert peak_bytes(lambda: run("predict m.npz in.csv -o p.npy")) < 8 * 4000 * 1000 / 2
    np.testing.assert_array_equal(np.load("p.npy").argmax(axis=1), y)
