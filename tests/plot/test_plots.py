import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.text import Text
from oracles import MEUSE_FOLDER, MEUSE_MODEL, field, meuse
from pyproj import Geod
from scipy import stats

import kriglet as kg
from kriglet import plot
from kriglet.models.transforms import Log

RASTERS = {"dist": MEUSE_FOLDER / "dist.tif"}
ODD = r"$\frac{cost}$ \$"


def new_axes(count=1):
    return Figure(figsize=(4 * count, 4), dpi=40).subplots(1, count)


def texts(ax):
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.fixture(scope="module")
def grid():
    return kg.Grid.like(RASTERS["dist"]).within(MEUSE_FOLDER / "outline.geojson")


@pytest.fixture(scope="module")
def model():
    return kg.Kriging(MEUSE_MODEL, trend="sqrt(dist)").fit(meuse(), "log_zinc")


@pytest.fixture(scope="module")
def maps(model, grid):
    return model.predict_grid(grid, RASTERS, exceed=[6, 6.5], components=True)


def test_samples_are_where_they_were_taken(grid):
    samples = meuse().sort_values("zinc")
    ax = plot.samples(samples, "zinc", boundary=grid, unit="mg/kg", ax=new_axes())
    drawn = np.column_stack([ax.collections[0].get_offsets(), ax.collections[0].get_array()])
    assert sorted(drawn.tolist()) == sorted(samples[["x", "y", "zinc"]].to_numpy().tolist())
    assert {"Easting (m)", "Northing (m)", "zinc (mg/kg)", "500 m"} <= set(texts(ax))


@pytest.mark.parametrize(
    ("draw", "variable"),
    [
        (plot.prediction, "prediction"),
        (plot.sd, "sd"),
        (plot.exceedance, "p_exceed_6"),
        (lambda maps, **options: plot.exceedance(maps, 6.5, **options), "p_exceed_6.5"),
    ],
)
def test_maps_show_their_variable_in_its_place(maps, grid, model, draw, variable):
    ax = draw(maps, boundary=grid, samples=model, ax=new_axes())
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), maps[variable])
    assert ax.images[0].get_extent() == pytest.approx(np.take(grid.bounds, [0, 2, 1, 3])) and ax.get_aspect() == 1


def test_degrees_keep_their_shape_and_scale():
    grid = kg.Grid.from_bounds((10, 59, 14, 61), 0.1, crs=4326)
    ax = plot.layer(grid.dataset({"v": np.ones(grid.shape)}), ax=new_axes())
    width = ax.artists[0].size_bar.get_children()[0].get_width()
    assert ax.get_aspect() == pytest.approx(2) and {"Longitude (°)", "50 km"} <= set(texts(ax))
    assert Geod(ellps="WGS84").inv(10, 60, 10 + width, 60)[2] == pytest.approx(50e3, rel=1e-3)


def test_a_big_raster_is_thinned():
    grid = kg.Grid.from_bounds((0, 0, 9000, 10), 1)
    image = plot.layer(grid.dataset({"v": np.broadcast_to(grid.x, grid.shape)})["v"], ax=new_axes()).images[0]
    np.testing.assert_allclose(image.get_array()[0], np.arange(3, 9000, 6), atol=0.5)


def test_panels_share_a_colour_scale(maps, grid):
    idw = kg.IDW().fit(meuse(), "log_zinc").predict_grid(grid)
    both = np.stack([idw["prediction"], maps["prediction"]])
    for ax in plot.side_by_side({"IDW": idw, "Kriging": maps}, axes=new_axes(2)):
        assert ax.images[0].get_clim() == (np.nanmin(both), np.nanmax(both))
    trend, residual, total = (ax.images[0] for ax in plot.components(maps, axes=new_axes(3)))
    np.testing.assert_allclose(trend.get_array() + residual.get_array(), total.get_array())
    assert trend.get_clim() == total.get_clim() and sum(residual.get_clim()) == 0


def test_parts_on_another_scale_do_not_claim_to_add_up(maps):
    panels = plot.components(maps.assign(prediction=np.exp(maps["prediction"])), name="zinc", axes=new_axes(3))
    assert "zinc, transformed" in texts(panels[0]) and "=" not in panels[2].get_title()
    assert panels[0].images[0].get_clim()[1] == maps["trend"].max()


def test_a_variogram_shows_bins_counts_and_model():
    bins = kg.empirical_variogram(meuse(), "log_zinc")
    ax = bins.plot(MEUSE_MODEL, ax=new_axes())
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.column_stack([bins.lag, bins.gamma]))
    assert [text.get_text() for text in ax.texts][:2] == ["57", "299"] and ax.get_xlabel() == "Distance (m)"
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([0.05, 0.64])


def test_a_fitted_model_shows_its_residuals_on_its_own_scale():
    model = kg.Kriging(MEUSE_MODEL.under(Log()), trend="sqrt(dist)").fit(meuse(), "zinc")
    arguments = meuse(), "log_zinc", "sqrt(dist)"
    bins, cells = kg.empirical_variogram(*arguments, bins=10, directions=4), kg.variogram_map(*arguments, bins=8)
    pooled, directional = plot.variogram(model, ax=new_axes()), plot.directional_variograms(model, ax=new_axes())
    np.testing.assert_allclose(pooled.collections[0].get_offsets()[:, 1], kg.empirical_variogram(*arguments).gamma)
    np.testing.assert_allclose(directional.collections[1].get_offsets()[:, 1], bins.gamma[bins.azimuth == 45])
    for source in (model, cells):
        image = plot.variogram_map(source, ax=new_axes()).images[0]
        np.testing.assert_allclose(image.get_array().filled(np.nan), cells["gamma"].where(cells["pairs"] >= 10))


@pytest.mark.parametrize("model", [kg.IDW(), kg.CoKriging(["copper"], "spherical")], ids=["idw", "cokriging"])
def test_other_methods_show_the_variogram_of_their_samples(model):
    ax = plot.variogram(model.fit(meuse(), "zinc"), ax=new_axes())
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], kg.empirical_variogram(meuse(), "zinc").gamma)
    assert len(ax.lines) == hasattr(model, "variogram_")


def test_validation_plots(model):
    validation = kg.cross_validate(model, meuse(), "log_zinc")
    z, table = validation.table["z"].abs().to_numpy(), validation.table[["prediction", "observed"]]
    outside = plot.observed_predicted(validation, ax=new_axes()).collections[1].get_offsets()
    np.testing.assert_allclose(outside, table[z > stats.norm.ppf(0.975)])
    levels, shares = plot.calibration(validation, ax=new_axes()).lines[1].get_data()
    np.testing.assert_allclose(shares, (z <= stats.norm.ppf(0.5 + levels / 2)[:, None]).mean(axis=1))


def test_comparison_and_fold_distances(grid):
    result = kg.compare({"kriging": kg.Kriging(MEUSE_MODEL)}, meuse(), "log_zinc", 3)
    ax = plot.comparison(result, ax=new_axes())
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == result.table["rmse"].tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == result.table.index.tolist()
    distances = kg.fold_distances(5, meuse(), grid)
    medians = [np.interp(0.5, *line.get_data()[::-1]) for line in distances.plot(new_axes()).lines]
    assert medians[::-1] == pytest.approx(distances.medians)


def test_names_are_never_mathematics():
    coords, values = field(30)
    values, variogram = pd.Series(values, name=ODD), kg.Exponential(psill=1, range=50)
    model, result = (
        kg.Kriging(variogram).fit(coords, values),
        kg.compare({ODD: kg.Kriging(variogram)}, coords, values, 3),
    )
    maps, axes = model.predict_grid(kg.Grid.from_bounds((0, 0, 100, 100), 20), exceed=[0]), new_axes(7)
    plot.samples(model, unit=ODD, ax=axes[0])
    plot.exceedance(maps, name=ODD, ax=axes[1])
    plot.side_by_side({ODD: maps}, name=ODD, axes=[axes[2]])
    plot.variogram(model, ax=axes[3])
    plot.variogram_map(model, ax=axes[4])
    plot.observed_predicted(result.validations[ODD], ax=axes[5])
    plot.comparison(result, ax=axes[6])
    axes[0].figure.savefig(io.BytesIO())
    named = [text for text in texts(axes[0]) if "cost" in text]
    assert len(named) >= 10 and not any(map(is_math_text, named))
    assert all(ODD in text.replace(r"\$", "$") for text in named)


def test_pyplot_is_imported_only_without_axes():
    script = """
import sys, matplotlib.figure, kriglet as kg
kg.plot.samples([[0, 0], [1, 0]], [1, 2], ax=matplotlib.figure.Figure().subplots())
print("matplotlib.pyplot" in sys.modules)
matplotlib.use("agg")
print(kg.plot.samples([[0, 0]], [1]).get_title(), "matplotlib.pyplot" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["False", "1 sample True"], done.stderr


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda maps: plot.exceedance(maps, 7), "no 'p_exceed_7'"),
        (lambda maps: plot.exceedance(maps[["sd"]]), "exceed="),
        (lambda maps: plot.components(maps[["sd"]]), "components=True"),
        (lambda maps: plot.components(maps, axes=new_axes(2)), "needs 3"),
        (lambda maps: plot.layer(maps["sd"].expand_dims(realisation=2)), "Pick one realisation"),
        (lambda maps: plot.prediction(np.zeros((2, 2))), "output of predict_grid"),
        (lambda maps: plot.side_by_side(maps), "maps by name"),
        (lambda _: plot.samples([1, 2], [1, 2]), "two coordinates"),
        (lambda _: plot.variogram(kg.Kriging()), "not fitted"),
        (lambda _: plot.variogram(MEUSE_MODEL), "EmpiricalVariogram"),
        (lambda _: plot.directional_variograms(kg.empirical_variogram(*field(20))), "no directions"),
        (lambda _: plot.calibration(kg.cross_validate(kg.IDW(), *field(20))), "no uncertainty"),
    ],
)
def test_refusals(maps, draw, message):
    with pytest.raises(kg.KrigletError, match=message):
        draw(maps)
