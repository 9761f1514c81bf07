import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenspace.io.names import ColumnResolver, deduplicate_names

RESOLVER = ColumnResolver(["octane", "900 nm", "902 nm", "904 nm", "a,b", "t:0", "[x]", "café"], "fuel.csv")


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["904 nm", "octane", "904 nm"], ["904 nm", "octane"]),
        (["octane, 902 nm"], ["octane", "902 nm"]),
        (["900:904"], ["900 nm", "902 nm", "904 nm"]),
        ([":900 nm"], ["octane", "900 nm"]),
        (["90[02]*"], ["900 nm", "902 nm"]),
        (["a,b", "t:0", "[x]"], ["a,b", "t:0", "[x]"]),
        (["OCTANE", "cafe\N{COMBINING ACUTE ACCENT}"], ["octane", "café"]),
    ],
)
def test_patterns_pick_the_columns_that_they_describe(patterns, names):
    assert RESOLVER.resolve_all(patterns, "`columns`") == names


def test_a_misspelt_name_gets_the_nearest_one():
    with pytest.raises(ValueError, match='no column "octan" for `label`; did you mean "octane"'):
        RESOLVER.resolve("octan", "`label`")


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["x", "x.2", "x.3", "x.2.2", "y"])))
def test_distinct_names_differ_and_first_uses_are_unchanged(names):
    result = deduplicate_names(names)
    assert len(set(result)) == len(names)
    assert all(result[names.index(name)] == name for name in names)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("900", ["900.0"]),
        ("901:903.5", ["903.5", "902.0"]),
        ("1000:902", ["904.0", "903.5", "902.0"]),
        ("903:", ["904.0", "903.5"]),
        ("900,902", ["900.0", "902.0"]),
    ],
)
def test_numeric_names_are_matched_by_value_and_ranges_are_intervals(pattern, expected):
    resolver = ColumnResolver(["904.0", "903.5", "fat", "902.0", "900.0"], "t.csv")
    assert resolver.resolve_all([pattern], "`columns`") == expected


def test_empty_interval_is_an_error():
    with pytest.raises(ValueError, match='no column "1:2"'):
        RESOLVER.resolve_all(["1:2"], "`columns`")
