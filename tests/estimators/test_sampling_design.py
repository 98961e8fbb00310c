import numpy as np
import pytest
import shapely
from oracles import MEUSE_MODEL, field, meuse, textbook

import kriglet as kg

VARIOGRAM = kg.Nugget(0.05) + kg.Spherical(psill=1, range=35)
COORDS, VALUES = field(25)


def centres(grid):
    return np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)


def mean_variance(coords, cells, variogram=VARIOGRAM):
    return textbook(variogram, coords, np.zeros(len(coords)), cells)[1].mean()


def test_each_site_is_the_best_given_those_before():
    grid, coords = kg.Grid.from_bounds((0, 0, 100, 100), 10), COORDS
    cells = centres(grid)
    for site in kg.suggest(kg.Kriging(VARIOGRAM).fit(COORDS, VALUES), grid, 3).itertuples():
        free = [cell for cell in cells if not (coords == cell).all(axis=1).any()]
        after = [mean_variance(np.vstack([coords, cell]), cells) for cell in free]
        assert (site.x, site.y) == tuple(free[np.argmin(after)])
        assert site.mean_variance == pytest.approx(min(after))
        assert site.gain == pytest.approx(mean_variance(coords, cells) - min(after))
        coords = np.vstack([coords, [site.x, site.y]])


@pytest.mark.parametrize("neighbourhood", [None, kg.Neighbourhood(24)])
def test_gains_hold_on_a_large_grid(neighbourhood):
    variogram, (coords, values) = VARIOGRAM + kg.MeasurementError(0.2), field(60)
    model, grid = kg.Kriging(variogram, neighbourhood=neighbourhood), kg.Grid.from_bounds((0, 0, 100, 100), 0.02)
    sites, coarse = kg.suggest(model.fit(coords, values), grid, 6), kg.Grid.from_bounds(grid.bounds, 1)
    before = (model.predict_grid(coarse).sd ** 2).mean()
    after = (model.fit(np.vstack([coords, sites[["x", "y"]]]), np.arange(66.0)).predict_grid(coarse).sd ** 2).mean()
    assert sites["gain"].sum() == pytest.approx(float(before - after), rel=0.05 if neighbourhood else 0.005)


def test_suggested_sites_beat_random_ones_on_simulated_fields():
    grid, rng = kg.Grid.from_bounds((0, 0, 100, 100), 4), np.random.default_rng(0)
    cells, model = centres(grid), kg.Kriging(VARIOGRAM)
    fields = kg.simulate(VARIOGRAM, cells, 200, random_state=0).to_numpy()
    first = rng.choice(len(cells), 25, replace=False)

    def squared_error(added):
        used = np.append(first, added)
        return np.mean((fields[:, used] @ model.fit(cells[used], fields[0, used]).weights(cells).T - fields) ** 2)

    sites = kg.suggest(model.fit(cells[first], fields[0, first]), grid, 10)
    suggested = squared_error([np.flatnonzero((cells == site).all(axis=1))[0] for site in sites[["x", "y"]].to_numpy()])
    others = np.setdiff1d(np.arange(len(cells)), first)
    assert suggested < min(squared_error(rng.choice(others, 10, replace=False)) for _ in range(20))


def test_sites_lie_inside_the_boundary(meuse_folder):
    model = kg.Kriging(MEUSE_MODEL, "sqrt(dist)", transform="log").fit(meuse(), "zinc")
    sites = kg.suggest(model, meuse_folder / "outline.geojson", 5, {"dist": meuse_folder / "dist.tif"})
    assert (sites.crs, list(sites.index)) == (28992, [1, 2, 3, 4, 5])
    assert shapely.contains(kg.Grid.from_boundary(meuse_folder / "outline.geojson").boundary, sites.geometry).all()


def test_cells_in_degrees_count_by_their_area():
    grid, coords = kg.Grid.from_bounds((0, 0, 80, 80), 8, 4326), COORDS * 0.8
    model = kg.Kriging(kg.Exponential(psill=1, range=4e6), crs=4326)
    site = kg.suggest(model.fit(coords, VALUES), grid, 1).iloc[0]
    variance = model.fit(np.vstack([coords, [site.x, site.y]]), np.arange(26.0)).predict_grid(grid).sd ** 2
    assert site["mean_variance"] == pytest.approx(variance.weighted(np.cos(np.radians(variance.y))).mean().item())


def test_too_few_cells_are_reported():
    with pytest.warns(kg.KrigletWarning, match="Only 4 sites of the 9"):
        sites = kg.suggest(kg.Kriging(VARIOGRAM).fit(COORDS, VALUES), kg.Grid.from_bounds((0, 0, 100, 100), 50), 9)
    assert sites["reduction"].iloc[-1] == pytest.approx(1)


def test_refusals():
    area = shapely.box(0, 0, 100, 100)
    with pytest.raises(kg.KrigletError, match="IDW cannot suggest"):
        kg.suggest(kg.IDW().fit(COORDS, VALUES), area, 1)
    with pytest.raises(kg.KrigletError, match="no spatial structure"):
        kg.suggest(kg.Kriging(kg.Nugget(1)).fit(COORDS, VALUES), area, 1)
    with pytest.raises(kg.KrigletError, match="n must be"):
        kg.suggest(kg.Kriging(VARIOGRAM).fit(COORDS, VALUES), area, 0)
    with pytest.raises(kg.KrigletError, match="No cell of the map has an uncertain"):
        kg.suggest(kg.Kriging().fit(COORDS, np.ones(25)), area, 1)
