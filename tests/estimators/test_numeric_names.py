import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer

from eigenspace import PCA, KernelPCA, LinearDiscriminantAnalysis, PLSRegression, Whitening, load
from tests.reference import assert_close, related

X, Y = related(60, 4, 2)
LABELS = np.arange(60) % 3
SPECTRA = pd.DataFrame(X, columns=[900, 902, 904, 906])


@pytest.mark.parametrize(
    "model", [PCA(2), Whitening(), KernelPCA(2), LinearDiscriminantAnalysis(), PLSRegression()], ids=str
)
@pytest.mark.parametrize("columns", [[900, 902, 904, 906], [0.5, 1.0, 1.5, 2.0], [0, 1, 2, 3]], ids=str)
def test_column_transformer_accepts_numeric_names(model, columns):
    transformer = make_column_transformer((model, [1, 2, 3]), remainder="passthrough")
    actual = transformer.set_output(transform="pandas").fit_transform(
        pd.DataFrame(X, columns=columns), LABELS
    )
    assert_close(actual, np.c_[clone(model).fit_transform(X[:, 1:], LABELS), X[:, 0]])
    assert list(actual.columns) == list(transformer.get_feature_names_out())


def test_input_features_are_still_checked():
    model = PCA(2).fit(SPECTRA)
    assert model.get_feature_names_out(SPECTRA.columns.astype(float)).tolist() == ["pca0", "pca1"]
    for names in ([900, 902, 904, 908], ["x0", "x1"]):
        with pytest.raises(ValueError, match="input_features"):
            model.get_feature_names_out(names)


def test_numeric_names_match_by_value(tmp_path):
    responses = pd.DataFrame(Y, columns=[5, 7])
    floats, float_responses = (frame.rename(columns=float) for frame in (SPECTRA, responses))
    PLSRegression(4).partial_fit(floats[:30], float_responses[:30]).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz").merge(PLSRegression(4).partial_fit(SPECTRA[30:], responses[30:]))
    design = np.c_[X, np.ones(60)]
    assert_close(model.predict(SPECTRA), design @ np.linalg.lstsq(design, Y)[0])
    with pytest.raises(ValueError, match=r'missing: "906.0"; not seen in fit: "906.5"\)'):
        model.predict(SPECTRA.set_axis(["900", "902", "904", "906.5"], axis=1))
    with pytest.raises(ValueError, match=r'another order, with "906" in place of "904.0"'):
        model.predict(SPECTRA[[900, 902, 906, 904]])


@pytest.mark.parametrize("names", [["1", "1.0"], ["1.1", "1.10"]], ids=str)
def test_distinct_names_of_equal_value_cannot_be_swapped(names):
    frame = pd.DataFrame(X[:, :2], columns=names)
    with pytest.raises(ValueError, match="another order"):
        PCA().fit(frame).transform(frame[names[::-1]])
