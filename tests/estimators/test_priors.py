import datetime
import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from eigenspace import LinearDiscriminantAnalysis, load
from tests.reference import assert_close, related

CLASS_INDICES = np.arange(60) // 20
X = related(60, 4, 1)[0] + CLASS_INDICES[:, None]
NAMES = np.array(["ash", "elm", "oak"])[CLASS_INDICES]
PRIORS = {"oak": 0.5, "ash": 0.3, "elm": 0.2}
DAYS = pd.date_range("2024-02-28", periods=3)
# The three sorted labels, and the same labels as a user would write them in a dict.
LABEL_TYPES = {
    "int": (np.array([2, 10, 2**60 + 1]), [2, 10, 2**60 + 1]),
    "int keys for floats": (np.array([1.0, 2.0, 10.0]), [1, 2, 10]),
    "float": (np.array([0.1, 0.5, 2.5]), [0.1, 0.5, 2.5]),
    "numeric text": (np.array(["1", "10", "2"]), ["1", "10", "2"]),
    "header words": (np.array(["dtype", "splitter", "value"]), ["dtype", "splitter", "value"]),
    "bytes": (np.array([b"a", b"b", b"\xff"]), [b"a", b"b", b"\xff"]),
    "date": (DAYS.to_numpy("datetime64[ns]"), [day.date() for day in DAYS]),
    "nanoseconds": (DAYS + pd.Timedelta(1, "ns"), list(DAYS + pd.Timedelta(1, "ns"))),
    "time zone": (DAYS.tz_localize("Asia/Tokyo"), list(DAYS.tz_localize("Asia/Tokyo").to_pydatetime())),
    "duration": (pd.to_timedelta([1, 2, 3], "h"), [datetime.timedelta(hours=hours) for hours in (1, 2, 3)]),
}


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize("label_type", LABEL_TYPES)
def test_keys_match_labels_and_survive_saving(tmp_path, label_type, container):
    labels, keys = LABEL_TYPES[label_type]
    y = labels[CLASS_INDICES]
    y = pd.Series(y) if isinstance(y, pd.Index) else y
    priors = container({keys[2]: 0.5, keys[0]: 0.3, keys[1]: 0.2})
    model = LinearDiscriminantAnalysis(priors=priors).partial_fit(X, y)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert isinstance(loaded.priors, dict)
    for result in (model, model.merge(loaded), loaded.merge(model), loaded.fit(X, y)):
        assert_close(result.priors_, [0.3, 0.2, 0.5])


def test_boolean_keys_survive_saving(tmp_path):
    LinearDiscriminantAnalysis(priors={True: 0.9, False: 0.1}).fit(X, NAMES == "oak").save(tmp_path / "m")
    assert [(type(key), value) for key, value in load(tmp_path / "m").priors.items()] == [
        (bool, 0.1),
        (bool, 0.9),
    ]


@pytest.mark.parametrize("convert", [np.asarray, lambda values: da.from_array(values, (15, -1))])
@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"ash": 0.3, "Elm": 0.2, "oak": 0.5}, "classes with no key: 'elm'; keys with no class: 'Elm'"),
        ({"ash": 0.5, "oak": 0.5}, "classes with no key: 'elm'"),
        ({"ash": 0.3, "elm": 0.2, "oak": 0.4, "yew": 0.1}, "keys with no class: 'yew'"),
        (pd.Series([0.3, 0.2, 0.5]), "keys with no class: 0, 1 and 2"),
        (pd.Series([0.3, 0.2, 0.4, 0.1], ["ash", "elm", "oak", "elm"]), "'elm' twice"),
    ],
)
def test_mismatched_keys_are_named(convert, priors, message):
    with pytest.raises(ValueError, match=message):
        LinearDiscriminantAnalysis(priors=priors).fit(convert(X), NAMES)


@pytest.mark.parametrize("priors", [PRIORS, {"oak": 0.625, "ash": 0.375}])
def test_key_of_a_class_with_zero_weight_is_optional(priors):
    model = LinearDiscriminantAnalysis(priors=priors).fit(X, NAMES, sample_weight=NAMES != "elm")
    assert_close(model.priors_, [0.375, 0.625])


def test_stream_waits_for_the_class_of_every_key(tmp_path):
    shard = LinearDiscriminantAnalysis(priors=PRIORS).partial_fit(X[:40], NAMES[:40])
    with pytest.raises(ValueError, match="keys with no class: 'oak'"):
        shard.predict(X)
    shard.save(tmp_path / "shard.npz")
    other_shard = LinearDiscriminantAnalysis(priors=PRIORS).partial_fit(X[40:], NAMES[40:])
    assert_close(load(tmp_path / "shard.npz").merge(other_shard).priors_, [0.3, 0.2, 0.5])
    assert_close(shard.partial_fit(X[40:], NAMES[40:]).priors_, [0.3, 0.2, 0.5])


def test_block_with_a_label_that_has_no_key_is_rejected_at_once():
    model = LinearDiscriminantAnalysis(priors={"ash": 0.4, "elm": 0.6}).partial_fit(X[:40], NAMES[:40])
    with pytest.raises(ValueError, match="classes with no key: 'oak'"):
        model.partial_fit(X[40:], NAMES[40:])
    assert model.n_samples_ == 40
    with pytest.raises(ValueError, match="keys with no class: 'oak'"):
        LinearDiscriminantAnalysis(priors=PRIORS).partial_fit(X[:20], NAMES[:20], classes=["ash", "elm"])


def test_models_with_other_keys_do_not_merge():
    first, second = (
        LinearDiscriminantAnalysis(priors={"ash": 0.5, key: 0.5}).partial_fit(X[:20], NAMES[:20])
        for key in ("elm", "oak")
    )
    with pytest.raises(ValueError, match="differ in `priors`"):
        first.merge(second)


def test_file_without_keys_loads_as_a_list_and_merges(tmp_path):
    model, path = LinearDiscriminantAnalysis(priors=PRIORS).partial_fit(X, NAMES), tmp_path / "model.npz"
    model.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    del header["parameter_keys"]
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert load(path).priors == [0.3, 0.2, 0.5]
    assert model.merge(load(path)).n_samples_ == 120
