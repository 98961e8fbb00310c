import dataclasses
import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest

from kriglet.errors import KrigletError
from kriglet.spatial.formula import Formula

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": rng.uniform(1, 9, 120),
        "w": rng.normal(size=120),
        "a": pd.Categorical(rng.choice(list("pqr"), 120)),
        "b": pd.Categorical(rng.choice(list("st"), 120)),
        "n": rng.choice([1, 2, 10], 120),
    }
)


def matrix_of(text, samples, targets=None):
    targets = samples if targets is None else targets
    return Formula(text).fit(samples).matrix(targets, len(pd.DataFrame(targets)))


@pytest.mark.parametrize(
    "text",
    [
        *("1", "x + a", "log(x) * a", "a * b", "0 + a:b", "a + a:b", "a / x", "x:a", "0 + x + a + b", "a - 1"),
        *("(x + a + b)^2", "a * b * w", "poly(x, 3) * b", "I(x**2) + C(n)", "a * b - a:b", "a:x + b:x", "x:w"),
    ],
)
def test_spans_what_formulaic_spans(text):
    ours, theirs = matrix_of(text, TABLE)[0], formulaic.model_matrix(text, TABLE).to_numpy(float)
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_names_and_values():
    columns = {"NO2.mean": np.array([1, 4, 9]), "soil type": np.array(["10", "2", "1"])}
    design = Formula("~ sqrt(NO2.mean) + `soil type` + I(NO2.mean^2) + I(NO2.mean > 2)").fit(columns)
    assert design.names == [
        *("Intercept", "sqrt(NO2.mean)", "soil type[2]", "soil type[10]", "I(NO2.mean^2)", "I(NO2.mean > 2)[True]")
    ]
    assert design.variables == ("NO2.mean", "soil type")
    assert design.matrix(columns, 3)[0].tolist() == [[1, 1, 0, 1, 1, 0], [1, 2, 1, 0, 16, 1], [1, 3, 0, 0, 81, 1]]


def test_polynomials_are_those_of_the_samples():
    # Orthonormal over 1..5: (x - 3) / sqrt(10) and ((x - 3)^2 - 2) / sqrt(14).
    samples, target = {"x": np.arange(1.0, 6) + 1e6}, {"x": np.array([7 + 1e6])}
    assert matrix_of("poly(x, 2)", samples, target)[0][0] == pytest.approx([1, 4 / 10**0.5, 14 / 14**0.5])
    assert matrix_of("poly(x, degree=2, raw=TRUE)", samples, {"x": [3]})[0].tolist() == [[1, 3, 9]]


@pytest.mark.parametrize("cells", [np.array([2.0, 1.0]), np.array(["2.0", "1"]), pd.Categorical([2, 1], [2, 1, 7])])
def test_a_class_is_the_same_however_it_is_stored(cells):
    samples = {"soil": pd.Categorical(["1", "2"], ["0", "1", "2"])}
    assert matrix_of("soil", samples, {"soil": cells})[0].tolist() == [[1, 1], [1, 0]]


def test_each_empty_row_has_one_reason():
    cells = {"x": np.array([1, np.nan, 0, 1, 1]), "n": np.array([2, 4, 4, 4, np.nan])}
    matrix, reasons = matrix_of("log(x) + C(n)", TABLE, cells)
    assert {reason: np.flatnonzero(rows).tolist() for reason, rows in reasons.items()} == {
        "'x' is missing": [1],
        "log(x) is not finite": [2],
        "class 4 of 'C(n)' was never sampled": [3],
        "'n' is missing": [4],
    }
    assert matrix[0].tolist() == [1, 0, 1, 0]
    assert np.isnan(matrix[1:]).all()


def test_a_comparison_does_not_hide_an_undefined_value():
    assert np.isnan(matrix_of("I(log(x) > 1)", TABLE, {"x": [-1.0]})[0]).all()


def test_a_design_is_plain_data():
    design = Formula("poly(x, 2) * a").fit(TABLE)
    assert pickle.loads(pickle.dumps(design)) == design
    assert json.loads(json.dumps(dataclasses.asdict(design)))["factors"][1]["levels"] == ["p", "q", "r"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x", "right-hand side"),
        ("xx + a", "Did you mean 'x'"),
        ("x + x^2", r"I\(a\^2\)"),
        ("2 * x", r"I\(\.\.\.\)"),
        ("print(x)", "no function"),
        ("*".join(f"v{i}" for i in range(40)), "too many terms"),
        ("(a + b + x + w + n)^10", "too many terms"),
        ("C(x):C(w)", "14,401 columns"),
        ("poly(n, 3)", "distinct values"),
        ("log(-x)", "not finite in 120 rows"),
        ("log(a)", "number is needed"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(KrigletError, match=message):
        Formula(text).fit(TABLE)
