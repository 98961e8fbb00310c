import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kriglet.errors import KrigletError
from kriglet.spatial.expressions import select_rows
from kriglet.spatial.formula import Formula

TABLE = pd.DataFrame(
    {
        "z": [1, 4, 9, np.nan],
        "kind": ["Urban Background", "Rural Background", "Urban Traffic", None],
        "soil": pd.Categorical([1, 2, 10, 2]),
        "NO2.mean": pd.array([10, 20, None, 40], "Int64"),
        "site id": ["007", "a&b", "<0.5", "x=y"],
        "yield": [True, False, True, False],
        "day": pd.to_datetime(["2024-01-01", "2024-06-01", "2025-01-01", None]),
    }
)


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("z > 1 & z < 9 | soil = 1", [0, 1]),
        ("~z > 1 AND !yield", [3]),
        ("1 < z <= 9", [1, 2]),
        ("-z^2 == -16", [1]),
        ("np.sqrt(z) + log10(NO2.mean) == 2", [0]),
        ("maximum(z, 5) % 2 == 1 and cos(pi) < 0", [0, 1, 2]),
        ("kind.str.endswith('Background')", [0, 1]),
        ("kind.lower().str.contains('urban')", [0, 2]),
        ("kind.contains('.')", []),
        ("kind != 'Urban Traffic'", [0, 1, 3]),
        ("`site id`.str.startswith('00') or `site id` in ['a&b', 'x=y']", [0, 1, 3]),
        ("soil not in (1, '2')", [2]),
        ("soil %in% c(1, 10)", [0, 2]),
        ("soil > 2", [2]),
        ("NO2.mean.isna() | is.na(kind)", [2, 3]),
        ("notna(Z) and yield == TRUE", [0, 2]),
        ("day >= '2024-06-01'", [1, 2]),
        ("z.between(4, 9) and z.isin([1, 4])", [1]),
        ("z < 9**9**9", [0, 1, 2]),
    ],
)
def test_rows_selected(expression, rows):
    assert np.flatnonzero(select_rows(TABLE, expression)).tolist() == rows


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("knd == 'a'", "Did you mean 'kind'"),
        ("sqr(z) > 1", "Did you mean 'sqrt'"),
        ("z + 1", "true or false"),
        ("`site id` > 1", "'site id' holds 'a&b'"),
        ("'a' * 10**9", "number is needed"),
        ("open('a.txt')", "no function"),
        ("z.__class__", "no column"),
        ("(z).__class__", "must be a function"),
        ("z[0] > 1", "indexing"),
        ("lambda: 1", "Cannot read"),
        ("kind == 'a", "not closed"),
        ("", "empty"),
        pytest.param("-" * 3000 + "z", "nests", id="deep"),
        pytest.param("z+" * 1500 + "z", "nests", id="chained"),
        pytest.param("z" * 5000, "limit", id="long"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises(KrigletError, match=message):
        select_rows(TABLE, expression)


ATOMS = st.sampled_from(["z", "kind", "soil", "yield", "day", "NO2.mean", "0", "1", "2", "1e999", "'a'", "True", "[]"])
OPERATORS = st.sampled_from([*"+-*/^:<=&|,%~", "in", "not in", "!=", ""])
FUNCTIONS = st.sampled_from(
    ["", "-", "~", "*", "log", "I", "C", "c", "poly", "isna", "z.isin", "kind.contains", "clip"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.builds("{} {} {}".format, inner, OPERATORS, inner) | st.builds("{}({})".format, FUNCTIONS, inner),
    max_leaves=5,
)


@settings(max_examples=300)
@given(EXPRESSIONS | st.text(max_size=12))
def test_any_text_gives_a_result_or_a_refusal(text):
    try:
        selected = select_rows(TABLE, text)
        assert (selected.shape, selected.dtype) == ((4,), bool)
    except KrigletError as error:
        assert str(error)
    try:
        design = Formula(text).fit(TABLE)
        assert design.matrix(TABLE, 4)[0].shape == (4, len(design.names))
    except KrigletError as error:
        assert str(error)
