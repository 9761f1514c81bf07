from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest

from eigenspace import PCA, Whitening
from eigenspace.estimators.inputs import Named
from eigenspace.io.dataset import Dataset, sample_row_indices
from eigenspace.io.images.pixel_names import generate_pixel_names
from eigenspace.io.stream import Stream
from eigenspace.report import account_of
from eigenspace.report.html import render
from eigenspace.report.page import percent
from eigenspace.report.survey import MOST_POINTS

NAMES = ["$a$ and $b$", "長さ", "<script>x", "\x1b[31m"]


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if self.tags[-1:] == ["text"]:
            self.texts.append(data.strip())


def page_of(model, data):
    account = account_of(model.fit(Named(data.values, data.features)))
    survey = account.survey(Stream(data))
    for batch in survey.data.iter_batches("Surveying"):
        survey.add(batch)
    return account.page(survey)


def report(model, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 4)) * [1, 20, 1, 1]
    groups = pa.chunked_array([pa.array(NAMES).take(np.arange(n_rows) % 4)])
    data = Dataset(
        "<b>.csv", X, NAMES, passthrough_columns={"<i>": groups}, id_column="<i>", label_column="<i>"
    )
    return render(page_of(model, data))


@pytest.mark.parametrize(("model", "n_figures"), [(PCA(), 7), (PCA(1), 6), (Whitening(), 4)])
def test_a_report_is_self_contained_and_shows_names_as_text(model, n_figures):
    html = report(model, 30)
    document = Document(html)
    assert document.tags.count("svg") == n_figures
    assert all(link.startswith(("#", "data:")) for link in document.links)
    assert not {"script", "b", "i"} & set(document.tags)
    assert {*NAMES[:3], r"\x1b[31m"} <= set(document.texts)
    assert "\x1b" not in html


def test_a_report_of_a_million_rows_is_small_and_says_that_it_samples():
    html = report(PCA(), 1_000_000)
    assert len(html.encode()) < 1_000_000
    assert "A random 5,000 of the 1,000,000 rows" in html
    assert "長さ has most of the variance" in html


@pytest.mark.parametrize("model", [PCA(1), PCA()])
def test_the_oddest_row_is_named_with_its_cause_even_if_the_sample_misses_it(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 4)) / 10
    data = Dataset("a.csv", X, [*"abcd"])
    row = min(set(range(20_000)) - set(sample_row_indices(20_000, MOST_POINTS)))
    X[row, 2] -= 3
    page = page_of(model, data)
    assert page.lead[-1] == f"The oddest row is row {row + 1}, mostly because of c."
    name, _, q, reason = page.sections[1].tables[0].rows[0]
    centred = X - X.mean(axis=0)
    residual = centred[row] @ np.linalg.eigh(np.cov(X.T))[1][:, :3]
    assert (name, q, reason) == (f"row {row + 1}", f"*{residual @ residual:.4g}", "c lower")
    assert f"row {row + 1}" in Document(render(page)).texts


def test_shares_are_not_rounded_to_all_or_nothing():
    assert [*map(percent, [0, 1e-5, 0.5, 0.9999, 1])] == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_whitened_images_show_before_and_after_side_by_side():
    data = Dataset("a.csv", np.random.default_rng(0).normal(size=(50, 9)), generate_pixel_names((3, 3)))
    titles = [figure.title for figure in page_of(Whitening(), data).sections[0].figures]
    assert titles[:3] == ["Before", "After", "The components, as pictures"]
