import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from oracles import field, meuse
from pyproj import Geod
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import kriglet as kg

GRID = kg.Grid.from_bounds((0, 0, 100, 100), 4)
CELLS = np.array(np.meshgrid(GRID.x, GRID.y)).reshape(2, -1).T
each_splitter = pytest.mark.parametrize("cv", [kg.BlockKFold(25), kg.BufferedLeaveOneOut(15), kg.KNNDM(GRID)], ids=repr)


def held_out(cv, X):
    return [test.tolist() for _, test in cv.split(X)]


def clustered():
    return np.repeat(field(15)[0], 8, axis=0) + np.random.default_rng(0).normal(0, 1, (120, 2))


@each_splitter
def test_scikit_learn_accepts_them(cv):
    coords, values = field(20)
    ours = kg.cross_validate(kg.IDW(), coords, values, cv).table
    np.testing.assert_allclose(cross_val_predict(kg.IDW(), coords, values, cv=cv), ours["prediction"])
    by_fold, scoring = ours["error"].abs().groupby(ours["fold"]).mean(), "neg_mean_absolute_error"
    np.testing.assert_allclose(-cross_val_score(kg.IDW(), coords, values, cv=cv, scoring=scoring), by_fold)
    search = GridSearchCV(kg.IDW(), {"power": [2]}, cv=cv, scoring=scoring).fit(coords, values)
    assert -search.best_score_ == pytest.approx(by_fold.mean())


@each_splitter
def test_any_container_and_replicates_together(cv):
    coords = np.tile(field(30)[0], (2, 1))
    expected, table = held_out(cv, coords), pd.DataFrame({"other": 1, "y": coords[:, 1], "x": coords[:, 0]})
    assert held_out(cv, table) == held_out(cv, gpd.GeoDataFrame(geometry=shapely.points(coords))) == expected
    assert sorted(np.concatenate(expected)) == list(range(60)) and len(expected) == cv.get_n_splits(coords)
    assert all(cdist(coords[train], coords[test]).min() > 0 for train, test in cv.split(coords))


def test_blocks_stay_whole_and_folds_are_even():
    coords = field(500)[0]
    block = np.floor((coords - coords.min(axis=0)) / 20) @ [1, 10]
    for train, test in kg.BlockKFold(20).split(coords):
        assert not set(block[train]) & set(block[test]) and 85 <= len(test) <= 115
    assert held_out(kg.BlockKFold(20), coords) != held_out(kg.BlockKFold(20, random_state=1), coords)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_default_block_size_fills_every_fold(dimensions):
    sizes = [len(test) for test in held_out(kg.BlockKFold(), field(100, dimensions=dimensions)[0])]
    assert len(sizes) == 5 and min(sizes) >= 15


def test_the_buffer_is_in_metres_on_the_globe():
    lon, lat = (field(40)[0] / (25, 50) + (178, 69)).T
    coords = np.column_stack([(lon + 180) % 360 - 180, lat])
    for train, (test,) in kg.BufferedLeaveOneOut(50e3, crs=4326).split(coords):
        metres = Geod(ellps="WGS84").inv(lon, lat, np.full(40, lon[test]), np.full(40, lat[test]))[2]
        assert train.tolist() == np.flatnonzero(metres > 50e3).tolist()


def test_a_splitter_takes_the_models_coordinates():
    coords, values = field(30)
    samples = pd.DataFrame({"p": coords[:, 0] / 100, "q": coords[:, 1] / 100, "v": values})
    model, place = kg.IDW(coords=("p", "q"), crs=4326), {"coords": ("p", "q"), "crs": 4326}
    tables = [kg.cross_validate(model, samples, "v", kg.BlockKFold(30e3, **own)).table for own in ({}, place)]
    pd.testing.assert_frame_equal(*tables)


def test_fold_distances_by_brute_force():
    coords, cv = field(40)[0], kg.BlockKFold(30)
    found = kg.fold_distances(cv, coords, GRID)
    expected = [cdist(coords[test], coords[train]).min(axis=1) for train, test in cv.split(coords)]
    np.testing.assert_allclose(found.held_out, np.concatenate(expected))
    np.testing.assert_allclose(found.mapped, cdist(CELLS, coords).min(axis=1))


def mismatch(cv, coords):
    found = kg.fold_distances(cv, coords, GRID)
    return wasserstein_distance(found.held_out, found.mapped)


def test_matched_folds_suit_clustered_and_even_samples_alike():
    assert mismatch(kg.KNNDM(GRID), clustered()) < mismatch(5, clustered()) / 3
    assert mismatch(kg.KNNDM(GRID), field(150)[0]) < mismatch(kg.BlockKFold(34), field(150)[0]) / 3
    assert held_out(kg.KNNDM(CELLS), clustered()) == held_out(kg.KNNDM(GRID), clustered())


def test_an_area_in_any_form_and_crs(meuse_folder):
    samples, path = meuse(), meuse_folder / "outline.geojson"
    outline, grid = gpd.read_file(path), kg.Grid.from_boundary(path, 10)
    cells = np.array(np.meshgrid(grid.x, grid.y))[:, grid.inside()].T
    expected = np.median(cdist(cells, samples.get_coordinates()).min(axis=1))
    points = gpd.GeoSeries(shapely.points(cells), crs=28992).to_crs(4326)
    for X, area in [
        (samples, path),
        (samples, outline.to_crs(4326)),
        (samples, outline.union_all()),
        (samples, points),
        (samples.to_crs(4326), grid),
    ]:
        found = kg.fold_distances(5, X, area)
        assert found.medians[1] == pytest.approx(expected, rel=0.04) and found.unit == "metre"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kg.BlockKFold(-1), "size"),
        (lambda: kg.BlockKFold(n_splits=1), "n_splits"),
        (lambda: kg.BlockKFold(random_state=None), "random_state"),
        (lambda: kg.BlockKFold(1000), "1 block of size 1000"),
        (lambda: kg.BufferedLeaveOneOut(1000), "no sample to train on"),
        (lambda: kg.KNNDM(GRID, 11), "10 locations cannot make 11 folds"),
        (lambda: kg.KNNDM(np.full((3, 2), np.nan)), "no usable point"),
        (lambda: kg.KNNDM([1.0, 2.0]), "1 coordinate"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(kg.KrigletError, match=message):
        held_out(make(), field(10)[0])


def test_a_missing_coordinate_is_refused():
    with pytest.raises(kg.KrigletError, match="Rows 1 lack a coordinate"):
        held_out(kg.BlockKFold(), [[0, 0], [np.nan, 1]])
