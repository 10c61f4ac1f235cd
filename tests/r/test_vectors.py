"""Python's half of the conversion, which needs no R."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from geome.io.r_values import Kind, from_r, plain, serialize, to_r, unserialize
from geome.r.service import exchange

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
ROWS = st.tuples(
    st.none() | st.booleans(),
    st.none() | st.integers(1 - 2**31, 2**31 - 1),
    st.floats(),
    st.none() | TEXT,
)


def through_bytes(value):
    return from_r(unserialize(serialize(to_r(value))))


@given(st.lists(ROWS), st.booleans())
def test_a_table_comes_back(rows, ordered):
    columns = zip(*rows, (None, None, np.nan, None), strict=True)
    kinds = ("boolean", "Int32", float, object)
    table = pd.DataFrame(
        {str(k): pd.Series(cells, dtype=k) for k, cells in zip(kinds, columns, strict=True)}
    )
    texts = table.iloc[:, 3]
    levels = pd.Index([*texts.dropna().unique()[::-1], "\x01unused"], dtype=object)
    table["factor"] = pd.Categorical(texts, levels, ordered)
    pd.testing.assert_frame_equal(
        through_bytes(table), table, check_column_type=False, check_exact=True
    )


def test_objects_become_the_type_that_they_hold():
    cases = {
        Kind.LOGICAL: [True, np.nan],
        Kind.INTEGER: [3, None],
        Kind.DOUBLE: [2**31, None],
        Kind.CHARACTER: [np.nan, np.nan],
    }
    for kind, cells in cases.items():
        assert to_r(pd.Series(cells, dtype=object)).kind == kind


def test_another_version_of_the_r_package_is_refused():
    reply = from_r(unserialize(exchange(serialize(to_r({"protocol": 0})))))
    assert "different versions of geome" in plain(reply["error"])
