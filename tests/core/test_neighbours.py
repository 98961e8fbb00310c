import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kriglet import Neighbourhood
from kriglet.core.neighbours import NeighbourSearch, compact_order
from kriglet.models.packed import as_points


def layout(kind, count, dimensions, rng):
    if kind == "clustered":
        return rng.normal(0, 1, (count, dimensions)) * rng.choice([1e-3, 1, 30], (count, 1))
    return rng.uniform(-30, 30, (count, dimensions)) * ([1, 1e-9, 1][:dimensions] if kind == "transect" else 1)


def sets(found):
    return [sorted(row[:count]) for row, count in zip(found.indices.tolist(), found.counts, strict=True)]


@given(
    st.sampled_from(["uniform", "clustered", "transect"]),
    st.integers(1, 1500),
    st.integers(1, 3),
    st.integers(1, 70),
    st.sampled_from([None, 0.5, 8]),
    st.integers(0, 99),
)
def test_the_search_finds_what_sorting_finds(kind, count, dimensions, most, radius, seed):
    rng = np.random.default_rng(seed)
    samples = layout(kind, count, dimensions, rng)
    targets = np.cumsum(rng.normal(0, 1, (60, dimensions)) * rng.choice([0.01, 0.3, 20], (60, 1)), axis=0)
    labels, start = rng.integers(0, 5, count), rng.integers(0, 6, 60)
    found = (
        NeighbourSearch(as_points(samples))
        .labelled(labels)
        .nearest(as_points(targets), most, radius, barred=np.stack([start, start + 2]))
    )
    for target, first, members in zip(targets, start, sets(found), strict=True):
        distances = np.linalg.norm(samples - target, axis=1)
        allowed = ((labels < first) | (labels >= first + 2)) & (distances <= (radius or np.inf))
        assert allowed[members].all() and len(set(members)) == len(members)
        np.testing.assert_allclose(np.sort(distances[members]), np.sort(distances[allowed])[:most], rtol=1e-7)


@pytest.mark.parametrize("sectors", [2, 3, 4, 8])
def test_each_sector_supplies_its_share(sectors):
    rng = np.random.default_rng(1)
    samples, targets = layout("clustered", 900, 2, rng), rng.uniform(-80, 80, (50, 2))
    found = NeighbourSearch(as_points(samples)).nearest(as_points(targets), 3 * sectors, sectors=sectors)
    for target, members in zip(targets, sets(found), strict=True):
        east, north = (samples - target).T
        sector = np.arctan2(east, north) % (2 * np.pi) // (2 * np.pi / sectors)
        order = np.argsort(np.hypot(east, north))
        assert members == sorted(index for each in range(sectors) for index in order[sector[order] == each][:3])


def test_ties_do_not_depend_on_rounding():
    lattice = np.stack(np.meshgrid(np.arange(20.0), np.arange(20.0))).reshape(2, -1).T
    answers = [
        sets(NeighbourSearch(as_points(lattice * unit)).nearest(as_points((lattice + 0.5) * unit), 7))
        for unit in (1, 0.1, 1e-6)
    ]
    assert answers[0] == answers[1] == answers[2]


def test_a_radius_alone_makes_room_for_all_within_it():
    samples = np.random.default_rng(2).uniform(0, 1, (3000, 2))
    batches = NeighbourSearch(as_points(samples)).batches(as_points(samples[:700]), Neighbourhood(radius=0.3))
    expected = (np.linalg.norm(samples[:700, None] - samples, axis=2) <= 0.3).sum(axis=1)
    assert np.concatenate([found.counts for _, found in batches]).tolist() == expected.tolist()


@given(st.integers(0, 700), st.sampled_from([8, 16, 64]))
def test_compact_order_is_a_permutation(count, leaf):
    coords = np.random.default_rng(count).integers(0, 4, (2, count)).astype(float)
    assert sorted(compact_order(coords, leaf)) == list(range(count))
