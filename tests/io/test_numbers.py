import numpy as np
import pytest

from kriglet.errors import KrigletError
from kriglet.io.numbers import likely_codes, refuse_missing_codes


@pytest.mark.parametrize("code", [-9999, -999, -99, -999.25, np.float32(-999.9), 9999, -32768, -1e21, 1.70141e38])
def test_codes_among_concentrations_are_refused(code):
    with pytest.raises(KrigletError, match=r"'zinc' holds .* in 1 row \(c\)"):
        refuse_missing_codes([113, 1839, code, np.nan, 640], list("abcde"), "zinc")


@pytest.mark.parametrize(
    "values",
    [
        [-120, -560, -999],
        [-4000, -8700, -9999, -10900],
        [-99, -40, 12, 300],
        [12, 450, 999],
        [998, 998, 999],
        [-9999, -9999],
        [3e18, 5e19, 2e21],
        [],
    ],
)
def test_real_depths_heights_and_large_values_are_not_codes(values):
    assert likely_codes(np.array(values, dtype=float)) == []


def test_only_codes_declared_real_pass():
    with pytest.raises(KrigletError, match="holds -999 in"):
        refuse_missing_codes([1, 2, -9999, -999], None, "zinc", real=[-9999])
