"""Every way of finding the classes gives what sorting a set of the labels does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenspace.estimators import labels
from eigenspace.estimators.inputs import as_rows

TEXT_CONTAINERS = [
    np.array,
    lambda texts: np.repeat(texts, 2)[::2],
    lambda texts: pd.Series(texts, index=np.arange(len(texts))[::-1]),
    lambda texts: pd.Series(texts, dtype=object),
    lambda texts: pd.concat([pd.Series([text]) for text in texts]),
    lambda texts: pa.chunked_array([[text] for text in texts]),
    pl.Series,
]


def encoded_as_many(values):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "MANY_LABELS", 1)
        return labels.encoded(values, as_rows(np.empty((len(values), 1))), "y")


def assert_sorted_and_keyed(values, given_as):
    classes, keys, _ = encoded_as_many(given_as)
    assert classes.tolist() == sorted(set(values))
    assert classes[keys].tolist() == values


@given(st.lists(st.text("abé字 ", max_size=3), min_size=1), st.sampled_from(TEXT_CONTAINERS))
def test_text_labels_are_hashed_in_any_container(values, container):
    assert_sorted_and_keyed(values, container(values))


@given(st.lists(st.integers(0, 9), min_size=1), st.sampled_from([np.int8, np.uint64]), st.integers(0, 3))
def test_whole_numbers_are_counted_or_sorted(values, dtype, step):
    values = [value - step * (dtype is np.int8) for value in values]
    assert_sorted_and_keyed(values, np.array(values, dtype))
    assert encoded_as_many(np.array(values, dtype))[0].dtype == dtype


@pytest.mark.parametrize("last", [1, b"a", "\udc80"])
def test_a_column_that_only_starts_as_plain_text_keeps_the_rest(last):
    classes, keys, _ = encoded_as_many(pd.Series(["a"] * 200 + [last], dtype=object))
    assert classes[keys[-2:]].tolist() == ["a", last]


@pytest.mark.parametrize("container", [pd.Series, pl.Series])
def test_the_first_missing_label_among_many_is_named(container):
    with pytest.raises(ValueError, match=r"missing label.* in row 3"):
        encoded_as_many(container(["a", "a", "b", None, "b", None]))
