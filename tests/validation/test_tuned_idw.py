import numpy as np
import pytest
from oracles import field
from scipy.spatial.distance import cdist

import kriglet as kg


@pytest.mark.parametrize("noise", [0.0, 0.5, 2.0])
def test_the_power_is_the_best_by_leave_one_out(noise):
    coords, values = field(60, noise=noise)
    distances = cdist(coords, coords) + np.diag(np.full(60, np.inf))

    def loss(power):
        return np.sum((distances**-power @ values / (distances**-power).sum(axis=1) - values) ** 2)

    model = kg.IDW("auto").fit(coords, values)
    assert model.power_ == min([0.5, 1, 1.5, 2, 2.5, 3, 4, 6], key=loss)
    np.testing.assert_array_equal(model.predict([[5, 5]]), kg.IDW(model.power_).fit(coords, values).predict([[5, 5]]))


def test_among_many_samples_noise_still_lowers_the_power():
    assert kg.IDW("auto").fit(*field(6000, noise=3)).power_ < 2 < kg.IDW("auto").fit(*field(6000, noise=0)).power_


@pytest.mark.parametrize("count", [1, 2, 30])
def test_without_evidence_the_power_is_two(count):
    assert kg.IDW("auto").fit(field(count)[0], np.full(count, 7.3)).power_ == 2
