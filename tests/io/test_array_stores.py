"""HDF5, zarr, AnnData and MATLAB 7.3."""

import pickle
import struct
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from eigenspace import read_images
from eigenspace.io import sizes
from eigenspace.io.dataset import concatenate_datasets
from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import open_stream, read_dataset
from eigenspace.io.table import to_dense
from tests.io.samples import COUNTS, NAMES

VALUES = np.float32(COUNTS * (COUNTS > 300))
KINDS = ["oak", "Föhre", "elm"] * 4


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, **options):
    return read_dataset([Path(name)], ReadOptions(**options))


def read_pickled_shards(monkeypatch, name, **options):
    """Stream the file as another process would."""
    monkeypatch.setattr(sizes, "BATCH_BYTES", 64)
    monkeypatch.setattr(sizes, "SHARD_BYTES", 192)
    shards = open_stream([Path(name)], ReadOptions(**options), is_streamed=True).reader.shards
    batches = [batch for shard in pickle.loads(pickle.dumps(shards)) for batch in shard()]
    assert len(batches) > len(shards) > 1
    return concatenate_datasets(batches)


def write_anndata(name, X):
    obs = pd.DataFrame(
        {"kind": pd.Categorical(KINDS), "depth": pd.array([None, *range(11)]), "g1": 1.0}, index=NAMES
    )
    data = anndata.AnnData(
        X,
        obs=obs,
        var=pd.DataFrame(index=["g1", "g2", "g3", "g4"]),
        layers={"counts": 2 * X},
        obsm={"X_pca": VALUES[:, :2]},
    )
    (data.write_h5ad if name.endswith("h5ad") else data.write_zarr)(name)
    return name


def write_matlab_hdf5(name, **variables):
    """Follow MATLAB's layout: a user block with its header, reversed axes, and a class on each variable."""

    def write_variable(group, key, value):
        if sparse.issparse(value):
            node, matlab_class = group.create_group(key), "double"
            node.update(data=value.data, ir=np.uint64(value.indices), jc=np.uint64(value.indptr))
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        elif isinstance(value, str):
            node, matlab_class = (
                group.create_dataset(key, data=np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]),
                "char",
            )
            node.attrs["MATLAB_int_decode"] = 2
        elif isinstance(value, list):
            cells = [
                write_variable(group.require_group("#refs#"), f"{key}{index}", each).ref
                for index, each in enumerate(value)
            ]
            node, matlab_class = group.create_dataset(key, data=[cells], dtype=h5py.ref_dtype), "cell"
        else:
            node, matlab_class = group.create_dataset(key, data=np.float64(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return node

    with h5py.File(name, "w", userblock_size=512) as file:
        for key, value in variables.items():
            write_variable(file, key, value)
    with Path(name).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return name


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("t.h5ad", np.asarray),
        ("t.h5ad", sparse.csr_matrix),
        ("t.h5ad", sparse.csc_matrix),
        ("t.zarr", sparse.csr_array),
    ],
)
def test_anndata_gives_its_matrix_names_and_metadata(monkeypatch, name, convert):
    data = read(write_anndata(name, convert(VALUES)), label="kind", keep=("depth",))
    assert_array_equal(to_dense(data.values), VALUES, strict=True)
    assert sparse.issparse(data.values) == (convert is not np.asarray)
    assert data.features == ["g1", "g2", "g3", "g4"]
    assert [*map(data.get_column_values, (data.id_column, "kind", "depth"))] == [
        NAMES,
        KINDS,
        [None, *range(11)],
    ]
    assert_array_equal(to_dense(read(name, key="counts").values), 2 * VALUES)
    assert read(name, key="obsm/X_pca").features == ["X_pca_1", "X_pca_2"]
    if convert is not sparse.csc_matrix:
        streamed = read_pickled_shards(monkeypatch, name, where=("kind=elm",))
        assert_array_equal(to_dense(streamed.values), VALUES[2::3])
        assert streamed.get_column_values(streamed.id_column) == NAMES[2::3]


def test_sparse_index_out_of_range_is_refused():
    with h5py.File(write_anndata("t.h5ad", sparse.csr_matrix(VALUES)), "r+") as file:
        file["X/indices"][3] = 10**6
    with pytest.raises(ValueError, match=r"t\.h5ad is damaged"):
        read("t.h5ad")


@pytest.mark.parametrize("name", ["t.h5", "t.zarr"])
def test_group_gives_its_matrix_and_vectors(monkeypatch, name):
    if name == "t.h5":
        with h5py.File(name, "w") as file:
            file.create_dataset("run/X", data=VALUES, chunks=(2, 4))
            file.update(kind=KINDS, columns=np.array([*"abcd"], "S"), version=3)
    else:
        group = zarr.open_group(name, mode="w")
        group.create_array("run/X", data=VALUES, chunks=(2, 4))
        for key, texts in {"kind": KINDS, "columns": [*"abcd"]}.items():
            group.create_array(key, shape=len(texts), dtype=str)[:] = texts
    for data in (
        read(name, label="kind"),
        read_pickled_shards(monkeypatch, name, key="/run/X", label="kind"),
    ):
        assert_array_equal(data.values, VALUES, strict=True)
        assert (data.features, data.get_column_values("kind")) == ([*"abcd"], KINDS)


def test_single_zarr_array_is_a_matrix():
    zarr.save_array("values", VALUES)
    assert_array_equal(read("values").values, VALUES)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**12, 10), "GB of memory"),
        ((2, 30_000_000), "the limit is 20,000,000"),
        ((10**5,) * 3, "GB of memory"),
    ],
)
def test_oversized_array_is_refused_unread(shape, message):
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("X", shape, "f8", chunks=True)
    with pytest.raises(ValueError, match=message):
        open_stream([Path("t.h5")], ReadOptions(stack="cube" if len(shape) == 3 else None))


def test_matlab_7_3_is_read_like_earlier_versions(monkeypatch):
    name = write_matlab_hdf5("t.mat", X=VALUES, kind=KINDS, age=[np.arange(12)] * np.ones(1), title="trees")
    for data in (
        read(name, label="kind", keep=("age",)),
        read_pickled_shards(monkeypatch, name, label="kind", keep=("age",)),
    ):
        assert_array_equal(data.values, VALUES)
        assert (data.get_column_values("kind"), data.get_column_values("age")) == (KINDS, [*range(12)])
    assert_array_equal(read(write_matlab_hdf5("s.mat", S=sparse.csc_array(VALUES))).values.toarray(), VALUES)


def test_matlab_7_3_can_hold_faces():
    faces = read_images(write_matlab_hdf5("t.mat", fea=VALUES / 1000, gnd=np.arange(12)[:, None] % 2))
    assert (faces.images.shape, faces.labels.tolist()) == ((12, 2, 2), ["0", "1"] * 6)


def test_matlab_object_beside_the_matrix_is_ignored():
    def pack_element(data_type, data):
        return struct.pack("<II", data_type, len(data)) + data + bytes(-len(data) % 8)

    # An element of the opaque class, 17, has three names and a matrix, and no dimensions.
    content = (
        pack_element(6, struct.pack("<II", 13, 0))
        + pack_element(5, struct.pack("<ii", 1, 1))
        + pack_element(1, b"")
        + pack_element(6, bytes(4))
    )
    names = b"".join(pack_element(1, name) for name in (b"note", b"MCOS", b"string"))
    savemat("t.mat", {"X": VALUES})
    with Path("t.mat").open("ab") as file:
        file.write(
            pack_element(14, pack_element(6, struct.pack("<II", 17, 0)) + names + pack_element(14, content))
        )
    assert_array_equal(read("t.mat").values, VALUES)


@pytest.mark.parametrize(
    ("name", "library", "command"),
    [
        ("t.h5ad", "anndata", "anndata h5py zarr"),
        ("t.mat", "h5py", "anndata h5py zarr"),
        ("t.sav", "pyreadstat", "pyreadstat"),
    ],
)
def test_missing_extra_gives_the_install_command(monkeypatch, name, library, command):
    write_matlab_hdf5(name, X=VALUES)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(
        ValueError, match=f"^reading {name} needs the .* extra; install it with: pip install {command}$"
    ):
        read(name)


@pytest.mark.parametrize(
    "name", ["t.h5", "t.h5ad", "t.zarr", "t.zarr.zip", "t.sav", "t.dta", "t.sas7bdat", "t.xpt"]
)
def test_file_of_another_format_is_called_damaged(name):
    Path(name).write_text("a,b\n1,2\n" * 100)
    with pytest.raises(ValueError, match=f"^{name} is damaged"):
        read(name)
