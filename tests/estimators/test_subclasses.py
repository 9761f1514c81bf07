import json

import numpy as np
import pytest

from eigenspace import PCA, load
from eigenspace.estimators.spectral import SpectralModel
from tests.reference import assert_close, related

X = related(60, 4, 1)[0]


class CorrelationPCA(PCA):
    def __init__(self, rank=1, note="none"):
        super().__init__(rank, scale=True)
        self.rank, self.note = rank, note


class CustomSpectralModel(SpectralModel):
    def _method(self):
        return PCA(1)._method()


def rename_subclass(path, name):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    header["subclass"]["class"] = name
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_defined_subclass_is_restored_and_merges_with_its_saved_copy(tmp_path):
    CorrelationPCA(2, "first").partial_fit(X[:30]).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (type(loaded), loaded.get_params()) == (CorrelationPCA, {"rank": 2, "note": "first"})
    merged = loaded.merge(CorrelationPCA(2, "first").partial_fit(X[30:]))
    assert_close(merged.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[:1:-1])


def test_undefined_subclass_loads_as_its_base_class_with_warning(tmp_path):
    CorrelationPCA(2).fit(X).save(tmp_path / "model.npz")
    rename_subclass(tmp_path / "model.npz", "Undefined")
    with pytest.warns(UserWarning, match="subclass 'Undefined'.* loaded as PCA"):
        loaded = load(tmp_path / "model.npz")
    assert (type(loaded), loaded.get_params()) == (PCA, PCA(2, scale=True).get_params())
    assert_close(loaded.transform(X).var(axis=0, ddof=1), np.linalg.eigvalsh(np.corrcoef(X.T))[:1:-1])


def test_subclass_without_a_public_base_must_be_defined(tmp_path):
    CustomSpectralModel().fit(X).save(tmp_path / "model.npz")
    assert type(load(tmp_path / "model.npz")) is CustomSpectralModel
    rename_subclass(tmp_path / "model.npz", "Undefined")
    with pytest.raises(ValueError, match="'Undefined' model; define or import"):
        load(tmp_path / "model.npz")
