"""No output replaces a file of another kind, and every output replaces an earlier one of its own."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from eigenspace import PCA, FaceRecognizer, load
from eigenspace.cli import saved
from eigenspace.io import stream
from eigenspace.report import html
from tests.cli.tables import FEATURES, TABLE
from tests.portraits import portraits, save_people

DATA = TABLE[FEATURES][:40]
IMAGES, LABELS = portraits(people=3, each=3)


@pytest.fixture(autouse=True)
def _input_files(tables):
    for day, rows in ((1, DATA[:20]), (2, DATA[20:])):
        rows.to_csv(f"day{day}.csv", index=False)
        rows.to_csv(f"day{day}.tsv.gz", index=False, sep="\t")
        rows.to_parquet(f"day{day}.parquet", index=False)
        np.save(f"day{day}.npy", rows.to_numpy())
        np.savez(f"day{day}.npz", values=rows.to_numpy(), columns=FEATURES)
        PCA(2).partial_fit(rows).save(f"shard{day}.npz")
        Image.fromarray(IMAGES[day]).save(f"day{day}.png")
        Image.fromarray(IMAGES[day]).save(f"day{day}.jpg", dpi=(72, 72))
    PCA(2).fit(DATA).save("m.npz")


@pytest.fixture
def _face_model(_input_files):
    save_people(Path("people"), IMAGES, LABELS, ".pgm")
    FaceRecognizer().fit(IMAGES, LABELS).save("faces.npz")


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(run, command, name):
    before = read_all_files()
    printed = run(command, 1)
    assert re.fullmatch(rf"error: --\w+ would replace {name}, which .*\n", printed.err)
    assert read_all_files() == before


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "npz"])
@pytest.mark.parametrize(
    "command",
    ["pca --report", "pca --model", "pca -o", "whiten --loadings", "transform m.npz -o", "check m.npz -o"],
)
def test_first_glob_match_is_refused_before_reading(run, monkeypatch, command, extension):
    monkeypatch.delattr(stream, "BatchReader")
    monkeypatch.delattr(saved, "open_stream")
    assert_refused(run, f"{command} day1.{extension} day2.{extension}", f"day1.{extension}")


@pytest.mark.usefixtures("_face_model")
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compress -o {} day2.png", "day1.png"),
        ("faces fit --model {} people", "day1.png"),
        ("faces fit --report {} people", "day1.png"),
        ("faces identify faces.npz people -o {}", "day1.csv"),
        ("faces reconstruct faces.npz -o {} day2.png", "day1.png"),
        ("faces reconstruct faces.npz -o {} day2.jpg", "day1.jpg"),
        ("demo --report {}", "day1.csv"),
        ("kpca day2.csv --model {}", "day1.npy"),
        ("merge shard1.npz shard2.npz -o {}", "day1.npz"),
        ("pca day1.csv -o {}", "m.npz"),
        ("pca day1.csv --report {}", "m.npz"),
        # In these the inputs are of the output's own kind.
        ("merge -o {} shard2.npz", "shard1.npz"),
        ("pca -o {} day2.npy", "day1.npy"),
        ("transform m.npz -o {} day2.npy", "day1.npy"),
    ],
)
def test_output_does_not_replace_user_file(run, command, name):
    assert_refused(run, command.format(name), name)


@pytest.mark.parametrize(
    "contents",
    ["V1,V2\n1,2\n", "PC1,PC2,age\n1,2,3\n", "x,distance\n1,2\n", "x,F2\n1,2\n", "1;2;3", "a,é\n1,2"],
)
def test_table_with_similar_columns_is_not_replaced(run, contents):
    Path("own.csv").write_text(contents, "cp1252")
    assert_refused(run, "pca day1.csv -o own.csv", "own.csv")


def test_data_with_score_column_names_survives_a_glob(run):
    for day, rows in ((1, DATA[:20]), (2, DATA[20:])):
        rows[["a", "b"]].set_axis(["PC1", "PC2"], axis=1).to_csv(f"s{day}.csv", index=False)
    assert_refused(run, "pca -o s1.csv s2.csv", "s1.csv")
    assert_refused(run, "inverse m.npz -o s1.csv s2.csv", "s1.csv")
    assert_refused(run, "inverse m.npz -o day1.csv s2.csv", "day1.csv")


@pytest.mark.parametrize("extension", [".csv", ".tsv.gz", ".parquet", ".npy", ".npz", ""])
def test_table_is_replaced_in_every_format(run, extension):
    run(f"pca day1.csv -k 1 -o out{extension}")
    run(f"pca day1.csv -k 2 -o out{extension}")
    run(f"pca day1.csv -k 2 -o fresh{extension}")
    assert Path(f"out{extension}").read_bytes() == Path(f"fresh{extension}").read_bytes()


@pytest.mark.usefixtures("_face_model")
@pytest.mark.parametrize(
    "commands",
    [
        ["pca day1.csv --varimax -k 2 -o s.csv --loadings l.csv --model new --report report"],
        ["whiten day1.csv -o s.csv"],
        ["kpca day1.csv -o s.csv --model k.npz", "check k.npz day1.csv -o c.csv"],
        ["lda all.csv --label kind -o s.csv --model k.npz", "predict k.npz all.csv -o p.csv"],
        ["cca all.csv --y u v -o s.csv --loadings l.csv --model k.npz", "transform k.npz all.csv -o t.csv"],
        ["pls all.csv --y u v -k 2 -o s.csv --model k.npz", "predict k.npz all.csv -o p.csv"],
        [
            "check m.npz day1.csv -o c.csv",
            "transform m.npz day1.csv -o s.csv",
            "inverse m.npz s.csv -o r.csv",
        ],
        ["faces identify faces.npz people -o a.csv", "faces identify faces.npz people --top 2 -o b.csv"],
        ["transform faces.npz people -o s.csv", "compress people --rank 1 -o a.eigz"],
        [f"faces reconstruct faces.npz day1.png -o r.{suffix}" for suffix in ("png", "jpg", "pdf", "svg")],
        ["merge -o all.npz shard1.npz shard2.npz", "pca -o s.npy day1.npy", "pca --model k.npz day1.npz"],
    ],
    ids=lambda commands: commands[0],
)
def test_rerun_replaces_its_own_outputs(run, monkeypatch, commands):
    monkeypatch.setattr(html, "_svg", lambda _: "")
    inputs = read_all_files().keys()
    for command in commands:
        run(command)
    outputs = read_all_files().keys() - inputs
    for path in outputs:
        os.utime(path, (0, 0))
    for command in commands:
        run(command)
    assert outputs
    assert all(path.stat().st_mtime > 0 for path in outputs)


def test_list_column_of_scores_is_replaced(run):
    pd.DataFrame({"vector": list(DATA.to_numpy())}).to_parquet("vectors.parquet")
    run("pca vectors.parquet -k 1 -o s.parquet")
    run("pca vectors.parquet -k 3 -o s.parquet")
    assert len(pd.read_parquet("s.parquet")["scores"][0]) == 3


@pytest.mark.parametrize(
    ("command", "first_count"), [("pca day1.npy -o s.npy", 5), ("pca -o s.npy day1.npy", 3)]
)
def test_npy_scores_are_replaced_by_different_ones(run, command, first_count):
    run(f"{command} -k {first_count}")
    run(f"{command} -k 2")
    assert np.load("s.npy").shape == (20, 2)


def test_empty_files_and_devices_are_written(run):
    Path("tmp.1").touch()
    Path("tmp.csv").touch()
    run(f"pca --model tmp.1 -o tmp.csv day1.csv --loadings {os.devnull}")
    assert (load("tmp.1").n_samples_, len(pd.read_csv("tmp.csv"))) == (20, 20)


def test_decompress_overwrites_only_images(run):
    run("compress day1.png -o a.eigz")
    Path("day1.csv").replace("day1.png")
    assert_refused(run, "decompress a.eigz -o . --overwrite", "day1.png")


@pytest.mark.parametrize("name", ["day1.csv", "day1.npz"])
def test_save_does_not_replace_data(name):
    before = read_all_files()
    with pytest.raises(ValueError, match=f"{name}, which is not an eigenspace model"):
        PCA(1).fit(DATA).save(name)
    assert read_all_files() == before


def test_save_replaces_a_truncated_model():
    os.truncate("m.npz", 1000)
    PCA(1).fit(DATA).save("m.npz")
    assert load("m.npz").n_components_ == 1
