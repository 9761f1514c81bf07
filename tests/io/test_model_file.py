import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, RepeatedKFold

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    KernelPCA,
    LinearDiscriminantAnalysis,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
    load,
)
from tests.reference import assert_close, orthogonal

STORED = Path(__file__).parent.parent / "models"
# Whole numbers from a formula, so that the stored models can be fitted again on any machine.
FRAME = pd.DataFrame(np.arange(1, 91).reshape(30, 3) ** 3 % 23 * [1.0, 2, 5], columns=["a", "größe", "高さ"])
TARGET = np.arange(30) % 3
MODELS = [
    PCA(2, scale=True, whiten=True),
    Whitening("zca-cor", regularization=0.1),
    Whitening("pca", rotation=orthogonal(3)),
    Whitening("cholesky"),
    LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5]),
    CCA(1),
    PLSSVD(1),
    PLSRegression(2),
    PLSRegressionCV(cv=3),
]
KERNEL_MODELS = [
    KernelPCA(2),
    KernelPCA(3, kernel="rbf", gamma="median"),
    KernelPCA(2, kernel="poly", n_landmarks=9),
]


def rewritten(path, header=None, **arrays):
    with np.load(path) as file:
        contents = dict(file) | arrays
    text = json.dumps(json.loads(contents["header"].tobytes()) | (header or {}))
    contents["header"] = np.frombuffer(text.encode(), np.uint8)
    np.savez(path, **{key: value for key, value in contents.items() if value is not None})
    return path


@pytest.fixture
def saved(tmp_path):
    PCA(2).fit(FRAME).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("model", MODELS + KERNEL_MODELS, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_loaded_model_is_the_one_that_was_saved(tmp_path, model, dtype):
    frame = FRAME.astype(dtype)
    model = clone(model).fit(frame, TARGET)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_"):
            np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame), strict=True)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_documented_line_applies_a_model_from_its_keys_alone(tmp_path, model):
    clone(model).fit(FRAME, TARGET).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as m:
        scores = ((FRAME.to_numpy() - m["center"]) / m["scale"]) @ m["basis"] * m["gain"]
        scores = scores @ m["rotation"] if "rotation" in m else scores
    assert_close(scores, clone(model).fit_transform(FRAME, TARGET))


@pytest.mark.parametrize("model", [CCA(1), PLSRegression(2), LinearDiscriminantAnalysis()], ids=str)
def test_predictors_apply_from_coef_and_intercept_and_their_streams_go_on(tmp_path, model):
    y = pd.Series(TARGET, name="grade")
    clone(model).partial_fit(FRAME[:2], y[:2]).save(tmp_path / "model.npz")
    load(tmp_path / "model.npz").partial_fit(FRAME[2:], y[2:]).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as m:
        linear = FRAME.to_numpy() @ m["coef"].T + m["intercept"]
        predictions = (
            m["target.classes"][m["present"]][linear.argmax(axis=1)] if "present" in m else linear[:, 0]
        )
    loaded = load(tmp_path / "model.npz")
    assert loaded.response_names_ == ["grade"]
    assert_close(predictions, clone(model).fit(FRAME, y).predict(FRAME))
    assert_close(loaded.predict(FRAME), predictions)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=2, random_state=0),
        list(KFold(3).split(TARGET)),
    ],
    ids=["shuffled", "repeated", "list"],
)
def test_a_splitter_survives(tmp_path, cv):
    model = PLSRegressionCV(cv=cv).fit(FRAME, TARGET)
    model.save(tmp_path / "model.npz")
    assert_close(load(tmp_path / "model.npz").fit(FRAME, TARGET).rmse_, model.rmse_, 0)


def test_sparse_training_rows_and_precomputed_kernels_survive(tmp_path):
    values = FRAME.to_numpy()
    for name, data in (("cosine", sparse.csr_array(values)), ("precomputed", values @ values.T)):
        model = KernelPCA(2, kernel=name).fit(data)
        model.save(tmp_path / "model.npz")
        assert_close(load(tmp_path / "model.npz").transform(data), model.transform(data), 0)


@pytest.mark.parametrize("first", [1, 10])
def test_a_saved_stream_goes_on(tmp_path, first):
    PCA(2).set_output(transform="pandas").partial_fit(FRAME[:first]).save(tmp_path / "model.npz")
    scores = load(tmp_path / "model.npz").partial_fit(FRAME[first:]).transform(FRAME)
    assert_close(scores[["pca0", "pca1"]], PCA(2).fit_transform(FRAME))


@pytest.mark.parametrize("name", sorted({type(model).__name__ for model in MODELS + KERNEL_MODELS}))
def test_stored_files_of_every_format_still_open(name):
    paths = sorted(STORED.glob(f"v*/{name}.npz"))
    assert paths
    for path in paths:
        model = load(path)
        assert type(model).__name__ == name
        assert_close(model.transform(FRAME), clone(model).fit_transform(FRAME, TARGET))


def test_missing_foreign_and_newer_files_say_which_they_are(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        load(tmp_path / "nothing.npz")
    np.savez(tmp_path / "arrays.npz", header=np.ones(3))
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for name in ("arrays.npz", "table.csv"):
        with pytest.raises(ValueError, match="not an eigenspace model"):
            load(tmp_path / name)
    with pytest.raises(ValueError, match="does not have"):
        load(rewritten(saved, {"class": "load"}))
    with pytest.raises(ValueError, match="format 99, newer"):
        load(rewritten(saved, {"version": 99}))


@pytest.mark.parametrize(
    "change",
    [
        {"basis": None},
        {"basis": np.ones((4, 2))},
        {"gain": np.array([1, np.nan])},
        {"gain": np.array(["a", "b"])},
        {"gain": np.array([print, print])},
        {"header": {"features": ["a"]}},
        {"header": {"parameters": {"colour": 1}}},
    ],
    ids=["missing", "shape", "NaN", "text", "pickle", "names", "parameters"],
)
def test_contents_that_do_not_fit_together_are_damage(saved, change):
    with pytest.raises(ValueError, match="damaged"):
        load(rewritten(saved, **change))


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_changed_byte_or_a_cut_is_noticed_or_harmless(tmp_path_factory, offset, flip):
    original = STORED / "v1" / "Whitening.npz"
    data, path = bytearray(original.read_bytes()), tmp_path_factory.getbasetemp() / "changed.npz"
    data[int(offset * len(data))] ^= flip
    path.write_bytes(data if flip else data[: int(offset * len(data))])
    try:
        scores = load(path).transform(FRAME)
    except ValueError as error:
        assert "damaged" in str(error) or "not an eigenspace model" in str(error)  # noqa: PT017
    else:
        assert_close(scores, load(original).transform(FRAME), 0)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.sampled_from(sorted(STORED.glob("v*/*.npz"))), st.data())
def test_any_header_or_array_gives_a_model_or_a_message_about_the_file(tmp_path_factory, original, data):
    path = tmp_path_factory.getbasetemp() / "edited.npz"
    path.write_bytes(original.read_bytes())
    header = json.loads(np.load(io.BytesIO(path.read_bytes()))["header"].tobytes())
    if data.draw(st.booleans()):
        rewritten(path, {data.draw(st.sampled_from(sorted(header))): data.draw(JSON)})
    else:
        array = data.draw(arrays(scalar_dtypes(), array_shapes(min_dims=0, min_side=0, max_side=3)))
        rewritten(path, **{data.draw(st.sampled_from(header["arrays"])): array})
    try:
        outcome = type(load(path)).__name__
    except ValueError as error:
        outcome = str(error)
    assert outcome == original.stem or str(path) in outcome


def test_sizes_that_a_small_file_only_claims_are_never_allocated(saved):
    with (
        zipfile.ZipFile(rewritten(saved, gain=None), "a") as archive,
        archive.open("gain.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        )
    with pytest.raises(ValueError, match="gain is shorter than its shape"):
        load(saved)
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = 2**31
    with pytest.raises(ValueError, match="2 GiB, which is past the limit"):
        load(saved)


def test_a_lost_optional_array_is_damage_too(tmp_path):
    Whitening().fit(FRAME).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="rotation"):
        load(rewritten(tmp_path / "model.npz", rotation=None))


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="cannot save `random_state`"):
        PCA(random_state=np.random.default_rng(0)).fit(FRAME).save(saved)
    assert saved.read_bytes() == before
