import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from joint_oracles import joint, lattice_in, mean_of, semivariances
from oracles import MEUSE_MODEL, field, meuse
from scipy import stats
from shapely import LineString, MultiPolygon, Point, Polygon, box
from sklearn.linear_model import LinearRegression

import kriglet as kg
from kriglet.models.transforms import Log

COORDS, VALUES = field(60)
GRID = kg.Grid.from_bounds((0, 0, 100, 100), 5)
BOUNDED = kg.Nugget(0.1) + kg.Spherical(psill=0.8, range=45, azimuth=60, ratio=0.7)
UNBOUNDED = kg.Nugget(0.1) + kg.from_gstat(model="Lin", psill=0.02, range=0)
SHAPES = {
    "triangle": Polygon([(11, 9), (23, 48), (52, 17)]),
    "with hole": box(48, 30, 90, 72).difference(box(60, 42, 78, 60)),
    "two parts": MultiPolygon([box(4, 56, 24, 76), box(80, 2, 98, 16)]),
    "within a cell": box(31, 31, 33, 34),
    "overlapping": Point(40, 35).buffer(18),
}


@pytest.fixture(scope="module")
def model():
    return kg.Kriging(BOUNDED).fit(COORDS, VALUES)


@pytest.mark.parametrize(
    ("variogram", "nearest", "log"),
    [(BOUNDED, None, False), (BOUNDED, None, True), (UNBOUNDED, 8, False), (BOUNDED, 8, True), (UNBOUNDED, None, True)],
)
def test_errors_agree_with_the_exact_joint_covariance(variogram, nearest, log):
    model = kg.Kriging(variogram, transform=Log() if log else None, neighbourhood=nearest and kg.Neighbourhood(nearest))
    zones = model.fit(COORDS, np.exp(VALUES) if log else VALUES).predict_zones(list(SHAPES.values()), GRID)
    for zone in zones.itertuples():
        nodes = lattice_in(zone.geometry, 0.1 if zone.geometry.area < 10 else 1)
        mean, sd = mean_of(*joint(variogram, COORDS, VALUES, nodes, nearest=nearest), 0.1, log)
        assert zone.prediction == pytest.approx(mean, abs=0.05 * sd)
        assert zone.sd == pytest.approx(sd, rel=0.02)
    assert (zones["covered"] == 1).all()


def test_a_zone_of_very_many_cells_and_samples():
    variogram, (coords, values) = kg.Nugget(0.02) + kg.Spherical(psill=1, range=12), field(200)
    grid = kg.Grid.from_bounds((0, 0, 100, 100), 100 / 320)
    zone = kg.Kriging(variogram).fit(coords, values).predict_zones(box(*grid.bounds), grid).iloc[0]
    cells, steps = lattice_in(zone.geometry, 100 / 320), np.arange(-319, 320)
    pairs = np.outer(320 - np.abs(steps), 320 - np.abs(steps)) / 320**4
    within = np.sum(pairs * variogram(np.hypot(steps[:, None], steps) * 100 / 320)) + 0.02 / 320**2
    across = np.array(
        [
            variogram(
                np.linalg.norm(
                    cells[(np.abs(cells[:, 0] - at[0]) < 12) & (np.abs(cells[:, 1] - at[1]) < 12)] - at, axis=1
                )
            )
            for at in coords
        ],
        object,
    )
    across = np.append([1.02 - np.sum(1.02 - near) / len(cells) for near in across], 1)
    matrix = np.block([[semivariances(variogram, coords, coords), np.ones((200, 1))], [np.ones(200), 0]])
    solution = np.linalg.solve(matrix, across)
    assert zone["prediction"] == pytest.approx(solution[:-1] @ values)
    assert zone["sd"] == pytest.approx(np.sqrt(solution @ across - within), rel=0.005)


def test_a_wide_skewed_zone_agrees_with_the_exact_covariance():
    variogram, (coords, values) = kg.Nugget(0.1) + kg.Exponential(psill=1.5, range=30), field(100)
    model = kg.Kriging(variogram, transform=Log()).fit(coords, np.exp(values))
    zone = model.predict_zones(box(0, 0, 100, 100), kg.Grid.from_bounds((0, 0, 100, 100), 1)).iloc[0]
    mean, sd = mean_of(*joint(variogram, coords, values, lattice_in(zone.geometry, 2)), 0.1, log=True)
    assert (zone["prediction"], zone["sd"]) == (pytest.approx(mean, rel=2e-3), pytest.approx(sd, rel=0.02))


def test_quantiles_of_a_skewed_mean_are_those_of_the_lognormal_with_its_moments():
    model = kg.Kriging(BOUNDED, transform=Log()).fit(COORDS, np.exp(VALUES))
    zone = model.predict_zones(box(10, 10, 34, 34), GRID, quantiles=[0.05, 0.95], exceed=[7]).iloc[0]
    spread = 1 + (zone["sd"] / zone["prediction"]) ** 2
    lognormal = stats.lognorm(np.sqrt(np.log(spread)), scale=zone["prediction"] / np.sqrt(spread))
    assert list(zone[["q0.05", "q0.95", "p_exceed_7"]]) == pytest.approx(
        [*lognormal.ppf([0.05, 0.95]), lognormal.sf(7)], rel=1e-4
    )
    # That shape is an approximation: here 4% of the true distribution lies below q0.05.
    mean, covariance = joint(BOUNDED, COORDS, VALUES, lattice_in(zone.geometry, 2))
    draws = np.random.default_rng(0).multivariate_normal(mean + 0.05, covariance - 0.1 * np.eye(144), 20_000)
    means = np.exp(draws).mean(axis=1)
    assert [np.mean(means < zone[name]) for name in ("q0.05", "q0.95")] == pytest.approx([0.05, 0.95], abs=0.015)


def test_covariates_and_another_crs_from_a_file(meuse_folder, tmp_path):
    samples, rasters = meuse(), {"dist": meuse_folder / "dist.tif"}
    shape = box(179400, 330400, 179880, 330880)
    gpd.GeoDataFrame({"owner": ["a"]}, geometry=[shape], crs=28992).to_crs(4326).to_file(tmp_path / "fields.gpkg")
    model = kg.Kriging(MEUSE_MODEL, "sqrt(dist)", transform=Log()).fit(samples, "zinc")
    zones = model.predict_zones(tmp_path / "fields.gpkg", kg.Grid.like(rasters["dist"]), rasters)
    nodes = lattice_in(shape, 20)
    at = kg.extract(gpd.GeoDataFrame(geometry=gpd.points_from_xy(*nodes.T), crs=28992), rasters)
    drift, target_drift = (np.column_stack([np.ones(len(each)), np.sqrt(each["dist"])]) for each in (samples, at))
    coords = samples.get_coordinates().to_numpy()
    exact = joint(MEUSE_MODEL, coords, samples["log_zinc"], nodes, drift=drift, target_drift=target_drift)
    mean, sd = mean_of(*exact, 0.05, log=True)
    assert (zones.crs, zones["owner"][0]) == (4326, "a")
    assert (zones["prediction"][0], zones["sd"][0]) == (pytest.approx(mean, rel=1e-3), pytest.approx(sd, rel=0.02))


def test_a_grid_in_degrees_weighs_cells_by_their_area():
    places = np.array([[0, 0], [10, 30], [20, 60], [5, 45], [15, 10]], float)
    table = pd.DataFrame({"lon": places[:, 0], "lat": places[:, 1], "north": places[:, 1] + 1})
    grid = kg.Grid.from_bounds((0, 0, 20, 60), 1, 4326)
    north = grid.dataset({"north": np.repeat(grid.y[:, None] + 1, 20, axis=1)})
    zones = kg.Trend("north").fit(table, places[:, 1]).predict_zones(box(0, 0, 20, 60), grid, north)
    assert zones["prediction"][0] == pytest.approx(np.average(grid.y, weights=np.cos(np.radians(grid.y))))


def test_the_callers_table_is_kept(model):
    fields = gpd.GeoDataFrame({"crop": list("abcde")}, geometry=list(SHAPES.values()), index=list(SHAPES))
    zones = model.predict_zones(fields, GRID, quantiles=[0.05], exceed=[1])
    assert list(zones) == ["crop", "geometry", "prediction", "sd", "q0.05", "p_exceed_1", "covered"]
    pd.testing.assert_frame_equal(zones[["crop", "geometry"]], fields)
    np.testing.assert_allclose(zones["p_exceed_1"], stats.norm.sf(1, zones["prediction"], zones["sd"]))


def test_every_empty_or_partial_zone_is_counted():
    slope = GRID.dataset({"a": np.where(GRID.x < 50, GRID.x, np.nan) * np.ones((20, 1))})
    table = pd.DataFrame({"x": COORDS[:, 0], "y": COORDS[:, 1], "a": COORDS[:, 0] / 2})
    model = kg.Kriging(BOUNDED, "a").fit(table, VALUES + 5)
    shapes = [box(40, 0, 50, 10), box(40, -10, 60, 10), box(60, 0, 70, 10), box(200, 0, 210, 10), None, Point(1, 1)]
    with pytest.warns(kg.KrigletWarning) as notices:
        zones = model.predict_zones(gpd.GeoSeries(shapes), GRID, slope)
    np.testing.assert_allclose(zones["covered"], [1, 0.25, 0, 0, 0, 0])
    assert zones["prediction"][1] == pytest.approx(zones["prediction"][0], abs=0.01)
    assert zones[["prediction", "sd"]][2:].isna().all(axis=None)
    text = " ".join(str(notice.message) for notice in notices)
    assert text.count("1 zone is empty") == text.count("In part of 1 zone") == 2
    assert "2 zones are empty because the geometry has no area" in text


@pytest.mark.parametrize("transform", [None, "log"])
def test_a_radius_leaves_part_of_a_zone_out(transform):
    model = kg.Kriging(BOUNDED, transform=transform, neighbourhood=kg.Neighbourhood(radius=10))
    model.fit([[20, 20], [22, 80], [80, 80]], [1.0, 2, 3])
    with pytest.warns(kg.KrigletWarning, match="within the radius"):
        zones = model.predict_zones([box(0, 0, 40, 40), box(60, 0, 90, 30)], GRID, exceed=[1])
    np.testing.assert_allclose(zones["covered"], [np.pi / 16, 0], atol=0.01)
    assert zones["p_exceed_1"].notna().tolist() == [True, False]


def test_a_sliver_has_the_mean_along_it(model):
    line = LineString([(10, 10), (90, 70)])
    zone = model.predict_zones(line.buffer(1e-6), GRID)
    along = np.linspace(0, 1, 2000)[:, None] * [80, 60] + 10
    assert zone["prediction"][0] == pytest.approx(model.predict(along).mean(), abs=0.005)


def test_other_methods(meuse_folder):
    samples, rasters = meuse(), {"dist": meuse_folder / "dist.tif"}
    grid, shape = kg.Grid.like(rasters["dist"]), box(179400, 330400, 179880, 330880)
    cells = {"x": slice(179400, 179880), "y": slice(330880, 330400)}
    two_step = kg.RegressionKriging(LinearRegression(), ["dist"], kg.Kriging(MEUSE_MODEL))
    zones = {}
    for model in (kg.IDW(), kg.Trend("dist"), two_step):
        zones[type(model)] = zone = model.fit(samples, "log_zinc").predict_zones(shape, grid, rasters).iloc[0]
        assert zone["prediction"] == pytest.approx(
            model.predict_grid(grid, rasters).prediction.sel(cells).mean().item(), rel=1e-3
        )
    assert "sd" not in zones[kg.IDW]
    assert zones[kg.RegressionKriging]["sd"] == pytest.approx(
        two_step.kriging_.predict_zones(shape, grid, rasters)["sd"][0]
    )
    mean = kg.Trend().fit(samples, "zinc").predict_zones(shape, grid)
    assert mean["sd"][0] == pytest.approx(samples["zinc"].sem())


def test_a_range_too_short_to_follow_is_reported(monkeypatch):
    monkeypatch.setattr("kriglet.estimators.zones._SPARE_NODES", 1)
    model = kg.Kriging(kg.Spherical(psill=1, range=1)).fit(COORDS, VALUES)
    with pytest.warns(kg.KrigletWarning, match=r"sd of 1 zone \(1\) may be too large"):
        model.predict_zones([box(0, 0, 5, 5), box(0, 0, 100, 100)], GRID)


def test_refusals(model):
    with pytest.raises(kg.KrigletError, match="must be polygons"):
        model.predict_zones([Point(1, 1)], GRID)
    with pytest.raises(kg.KrigletError, match="No zone overlaps"):
        model.predict_zones(box(500, 500, 600, 600), GRID)
    with pytest.raises(kg.KrigletError, match="longitude and latitude"):
        model.predict_zones(gpd.GeoSeries([box(1, 1, 2, 2)], crs=4326), GRID)
    with pytest.raises(kg.KrigletError, match="no uncertainty"):
        kg.IDW().fit(COORDS, VALUES).predict_zones(box(0, 0, 9, 9), GRID, exceed=[1])


def test_writing(model, tmp_path):
    fields = gpd.GeoDataFrame({"fid": [7, 7]}, geometry=list(SHAPES.values())[1:3], crs=28992)
    zones = model.predict_zones(fields.set_axis(pd.Index(["a", "b"], name="field")), GRID, quantiles=[0.05])
    for name in ("zones.gpkg", "zones.csv"):
        kg.write_zones(zones, tmp_path / name)
    written = gpd.read_file(tmp_path / "zones.gpkg", layer="zones").set_index("field")
    assert written.crs == 28992
    assert written.geom_equals(zones).all()
    for table in (written, pd.read_csv(tmp_path / "zones.csv", index_col="field")):
        pd.testing.assert_frame_equal(
            table.filter(regex="^(?!geometry)"), zones.drop(columns="geometry"), check_frame_type=False
        )
    with pytest.raises(kg.KrigletError, match=r"\.gpkg or \.csv"):
        kg.write_zones(zones, tmp_path / "zones.shp")
