import pickle
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from oracles import assert_matches, gstat_cases, gstat_data, gstat_neighbourhood, meuse
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.base import clone

import kriglet as kg
from kriglet.models.transforms import Log, Sqrt

NAMES = ["a", "b", "c"]
SILLS = np.array([[1.0, 0.8, -0.5], [0.8, 1.2, -0.3], [-0.5, -0.3, 0.9]])
NUGGET = np.array([[0.2, 0.1, 0.0], [0.1, 0.2, 0.05], [0.0, 0.05, 0.1]])
MODEL = kg.Coregionalisation(NAMES, [kg.Exponential(psill=1, scale=12)], [SILLS], NUGGET)
NEAREST = kg.Neighbourhood(7)


def covariance(here, first, there, second):
    distance = np.linalg.norm(here[:, None] - there, axis=2)
    return SILLS[first][:, second] * np.exp(-distance / 12) + NUGGET[first][:, second] * (distance == 0)


def simulated(count, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    coords = rng.uniform(0, 100, (count, 2))
    places, variable = np.tile(coords, (3, 1)), np.repeat(range(3), count)
    values = np.linalg.cholesky(covariance(places, variable, places, variable)) @ rng.normal(size=3 * count)
    values = np.where(rng.random((count, 3)) < missing, np.nan, values.reshape(3, -1).T + np.array([10, 20, 30]))
    return pd.DataFrame(np.hstack([coords, values]), columns=["x", "y", *NAMES])


def textbook(samples, target, errors=0.0):
    """Ordinary cokriging of the first variable at one place, by the bordered system."""
    rows, variable = np.nonzero(samples[NAMES].notna().to_numpy())
    coords, drift = samples[["x", "y"]].to_numpy()[rows], np.eye(3)[variable]
    between = covariance(coords, variable, coords, variable) + np.diag(errors * (variable == 0))
    right = np.append(covariance(coords, variable, np.array([target]), [0]), [1, 0, 0])
    solution = np.linalg.solve(np.block([[between, drift], [drift.T, np.zeros((3, 3))]]), right)
    return solution[:-3] @ samples[NAMES].to_numpy()[rows, variable], 1.2 - solution @ right


def moments(model, targets):
    mean, sd = model.predict(targets, return_std=True)
    return np.column_stack([mean, sd**2])


def gstat_coregionalisation(case):
    parts = [(kg.from_gstat(**row | {"psill": 1}), row["psill"]) for row in case["model"] if row["model"] != "Nug"]
    nugget = next((row["psill"] for row in case["model"] if row["model"] == "Nug"), None)
    return kg.Coregionalisation(case["variables"], *zip(*parts, strict=True), nugget)


@gstat_cases("cokriging")
def test_every_variable_agrees_with_gstat(case):
    samples, targets, _ = gstat_data(case)
    names, variogram = case["variables"], gstat_coregionalisation(case)
    means = dict(zip(names, case["beta"], strict=True)) if "beta" in case else None
    for name in names:
        others = [other for other in names if other != name]
        model = kg.CoKriging(others, variogram, means, neighbourhood=gstat_neighbourhood(case)).fit(samples, name)
        assert_matches(moments(model, targets).T, [case["prediction"][name], case["variance"][name]])


def test_collocated_values_count_as_samples_for_their_own_target_alone():
    samples, targets = simulated(40, missing=0.2), simulated(12, seed=1, missing=0.3).assign(a=np.nan)
    model = kg.CoKriging(["b", "c"], MODEL, collocated=True).fit(samples, "a")
    expected = [textbook(pd.concat([samples, targets.loc[[row]]]), targets.loc[row, ["x", "y"]]) for row in range(12)]
    assert_matches(moments(model, targets), expected)


@pytest.mark.parametrize("mean", [None, [10, 20, 30]])
def test_collocated_in_a_neighbourhood_adds_to_the_neighbours(mean):
    samples, targets = simulated(40), simulated(4, seed=1).assign(a=np.nan)
    model = kg.CoKriging(["b", "c"], MODEL, mean, collocated=True, neighbourhood=NEAREST).fit(samples, "a")
    for row in range(4):
        target = targets.loc[[row]]
        near = np.argsort(np.hypot(samples["x"] - target["x"].item(), samples["y"] - target["y"].item()))[:7]
        alone = kg.CoKriging(["b", "c"], MODEL, mean).fit(pd.concat([samples.iloc[near], target]), "a")
        assert_matches(moments(model, targets)[[row]], moments(alone, target))


@pytest.mark.parametrize("collocated", [False, True])
def test_samples_are_returned_exactly(collocated):
    samples = simulated(30)
    model = kg.CoKriging(["b", "c"], MODEL, collocated=collocated).fit(samples, "a")
    assert_matches(moments(model, samples).T, [samples["a"], np.zeros(30)])


def test_error_variance_belongs_to_the_primary_variable():
    samples = simulated(30)
    model = kg.CoKriging(["b", "c"], MODEL).fit(samples, "a", error_variance=0.4)
    assert_matches(moments(model, [[50, 50]])[0], textbook(samples, [50, 50], errors=0.4))


def test_replicates_are_like_samples_a_hair_apart():
    samples = simulated(25)
    repeats = samples[:5].assign(a=11.0, b=np.arange(18.0, 23), c=29.0)
    model = kg.CoKriging(["b", "c"], MODEL).fit(pd.concat([samples, repeats]), "a")
    apart = pd.concat([samples, repeats.assign(x=repeats["x"] + 1e-9)])
    assert_matches(moments(model, [[50, 50]])[0], textbook(apart, [50, 50]))
    assert any("15 extra values" in notice for notice in model.notices_)


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize("collocated", [False, True])
def test_validation_has_what_the_map_will_have(collocated, cv):
    samples = simulated(30, missing=0.2)
    table = kg.cross_validate(kg.CoKriging(["b", "c"], MODEL, collocated=collocated), samples, "a", cv).table
    assert list(table.index) == list(samples.index[samples["a"].notna()])
    for row, held in table.iterrows():
        known = samples.drop(table.index[table["fold"] == held["fold"]])
        known = pd.concat([known, samples.loc[[row]].assign(a=np.nan)]) if collocated else known
        assert_matches([held["prediction"], held["sd"] ** 2], textbook(known, samples.loc[row, ["x", "y"]]))


@pytest.mark.parametrize("neighbourhood", [NEAREST, kg.Neighbourhood(radius=35)])
def test_validation_with_neighbourhoods_equals_refitting(neighbourhood):
    samples, model = simulated(40, missing=0.2), kg.CoKriging(["b", "c"], MODEL, neighbourhood=neighbourhood)
    table = kg.cross_validate(model, samples, "a", 3).table
    for _, held in table.groupby("fold"):
        expected = moments(clone(model).fit(samples.drop(held.index), "a"), samples.loc[held.index])
        assert_matches(np.column_stack([held["prediction"], held["sd"] ** 2]), expected)


def test_a_held_out_value_cannot_reach_its_own_prediction():
    samples, model = simulated(50), kg.CoKriging(["b", "c"], collocated=True)
    changed = samples.assign(a=samples["a"].where(samples.index != 7, 15.0))
    before, after = (kg.cross_validate(model, table, "a", 3).table["prediction"] for table in (samples, changed))
    assert after[7] == before[7]
    assert (after != before).any()


@pytest.mark.parametrize("collocated", [False, True])
def test_a_test_set_is_predicted_as_targets_are(collocated):
    samples, test = simulated(30), simulated(8, seed=1)
    test = test if collocated else test.drop(columns=["b", "c"])
    model = kg.CoKriging({"b": samples, "c": None}, MODEL, collocated=collocated).fit(samples, "a")
    assert_matches(kg.evaluate(model, test, "a").table["prediction"], model.predict(test))


def test_compare_prefers_cokriging_when_the_secondary_variables_are_known_everywhere():
    models = {"kriging": kg.Kriging("exponential"), "cokriging": kg.CoKriging(["b", "c"], collocated=True)}
    table = kg.compare(models, simulated(120), "a", cv=4).table
    assert table.loc["cokriging", "rmse"] < 0.85 * table.loc["kriging", "rmse"]


def test_separate_tables_are_like_columns_with_gaps():
    samples, targets = simulated(60, missing=0.3), simulated(5, seed=1)
    expected = moments(kg.CoKriging(["b", "c"]).fit(samples, "a"), targets)
    model = kg.CoKriging({"b": samples[["x", "y", "b"]].dropna(), "c": None})
    assert_matches(moments(clone(model).fit(samples.drop(columns="b"), "a"), targets), expected)


def test_units_and_row_order_play_no_part():
    samples, targets = simulated(80, missing=0.2), simulated(6, seed=1)

    def rescaled(table):
        return table.assign(x=table.x * 1e-4, y=table.y * 1e-4, a=table.a * 1e-9, b=table.b * -1e9, c=table.c + 1e4)

    for options in [{}, {"variogram": kg.VariogramFit(method="wls"), "neighbourhood": NEAREST, "collocated": True}]:
        model = kg.CoKriging(["b", "c"], transform=None, **options)
        expected = moments(model.fit(samples, "a"), targets)
        assert_matches(moments(model.fit(rescaled(samples)[::-1], "a"), rescaled(targets)) * [1e9, 1e18], expected)


def test_the_fit_is_the_maximum_of_the_restricted_likelihood_with_its_priors():
    samples = simulated(40, missing=0.2)
    model = kg.CoKriging(["b", "c"], kg.Exponential(psill=1, scale=12)).fit(samples, "a").variogram_
    rows, variable = np.nonzero(samples[NAMES].notna().to_numpy())
    coords, values = samples[["x", "y"]].to_numpy()[rows], samples[NAMES].to_numpy()[rows, variable]
    distance, contrasts = cdist(coords, coords), null_space(np.eye(3)[variable].T)

    def posterior(matrices):
        sills, nugget = matrices[:, variable][:, :, variable]
        between = contrasts.T @ (sills * np.exp(-distance / 12) + nugget * (distance == 0)) @ contrasts
        return multivariate_normal(cov=between).logpdf(values @ contrasts) + np.linalg.slogdet(matrices)[1].sum() / 4

    for seed in range(20):
        mixing = np.eye(3) + np.random.default_rng(seed).normal(0, 0.04, (2, 3, 3))
        assert posterior(mixing @ model.matrices @ mixing.transpose(0, 2, 1)) < posterior(model.matrices)


def test_a_fitted_model_predicts_nearly_as_well_as_the_true_one_and_knows_its_errors():
    sites = simulated(500)
    samples, targets = sites.assign(a=sites["a"][:100]), sites[100:]
    fitted, true = (moments(kg.CoKriging(["b", "c"], v).fit(samples, "a"), targets) for v in ("exponential", MODEL))
    errors = fitted[:, 0] - targets["a"]
    assert np.mean(errors**2) < 1.1 * np.mean((true[:, 0] - targets["a"]) ** 2)
    assert 0.7 < np.mean(errors**2 / fitted[:, 1]) < 1.4


def test_lognormal_cokriging():
    samples, target = simulated(30), simulated(1, seed=1).assign(a=np.nan)
    variogram = replace(MODEL, transforms=[Log(), Log(), None])

    def raised(table):
        return table.assign(a=np.exp(table["a"]), b=np.exp(table["b"]))

    model = kg.CoKriging(["b", "c"], variogram, collocated=True).fit(raised(samples), "a")
    mean, variance = textbook(pd.concat([samples, target]), target.loc[0, ["x", "y"]])
    assert_matches(model.predict(raised(target)), [np.exp(mean + variance / 2)])


def test_skewed_amounts_are_transformed_and_the_model_remembers_it():
    samples = meuse()
    model, targets = kg.CoKriging(["zinc", "elev"]).fit(samples, "cadmium"), samples.translate(30, 30)
    assert [type(transform) for transform in model.variogram_.transforms] == [Sqrt, Sqrt, type(None)]
    assert model.predict_points(targets, quantiles=[0.01])["q0.01"].min() >= 0
    again = kg.CoKriging(["elev", "zinc"], model.variogram_).fit(samples, "cadmium")
    assert_matches(moments(again, targets), moments(model, targets))


def test_longitude_and_latitude_are_like_projected_coordinates():
    samples = meuse()
    structure, sills = kg.Spherical(psill=1, range=900), [[1.3e5, 4e4], [4e4, 1.4e4]]
    variogram = kg.Coregionalisation(["zinc", "lead"], [structure], [sills], np.diag([2e4, 1e3]))
    primary, targets = samples[::3], gpd.GeoDataFrame(geometry=samples.translate(20, 20))
    projected = kg.CoKriging({"lead": samples}, variogram).fit(primary, "zinc")
    geographic = kg.CoKriging({"lead": samples}, variogram).fit(primary.to_crs(4326), "zinc")
    assert moments(geographic, targets) == pytest.approx(moments(projected, targets), rel=1e-3)


def test_a_grid_reads_collocated_variables_from_rasters(meuse_folder):
    raster = {"dist": meuse_folder / "dist.tif"}
    model, grid = kg.CoKriging("dist", collocated=True).fit(meuse(), "log_zinc"), kg.Grid.like(raster["dist"])
    cell = model.predict_grid(grid, raster).sel(x=180260, y=331300)
    point = kg.extract(gpd.GeoDataFrame(geometry=gpd.points_from_xy([180260], [331300]), crs=28992), raster)
    assert_matches([cell.prediction, cell.sd**2], moments(model, point)[0])
    with pytest.raises(kg.KrigletError, match="needs 'dist' in every cell"):
        model.predict_grid(grid)


def test_a_target_needs_the_primary_variable_within_the_radius():
    samples = simulated(60)
    samples.loc[samples["x"] > 50, "a"] = samples.loc[samples["x"] < 50, "b"] = np.nan
    model = kg.CoKriging(["b", "c"], MODEL, neighbourhood=kg.Neighbourhood(radius=25)).fit(samples, "a")
    with pytest.warns(kg.KrigletWarning, match="within the radius"):
        prediction = model.predict([[15, 50], [90, 50]])
    assert np.isnan(prediction).tolist() == [False, True]


def test_every_row_is_accounted_for():
    samples = simulated(30)
    samples.loc[:2, "a"], samples.loc[2, ["b", "c"]], samples.loc[3, "x"], samples.loc[4, "b"] = *[np.nan] * 3, np.inf
    model = kg.CoKriging(["b", "c"], MODEL).fit(samples, "a")
    assert model.counts_ == {"a": 26, "b": 27, "c": 28}
    assert model.notices_ == [
        "1 infinite value of 'b' dropped: rows 4.",
        "2 rows without a usable 'a' gave only secondary variables.",
        "1 sample dropped because a coordinate is missing or infinite: row 3.",
        "1 sample dropped because no variable has a usable value: row 2.",
    ]


def test_proportional_secondary_variables_are_harmless():
    samples, targets = simulated(80), simulated(20, seed=1)
    both = kg.CoKriging(["b", "twice"]).fit(samples.assign(twice=2 * samples["b"]), "a")
    one = kg.CoKriging("b", both.variogram_.of(["a", "b"])).fit(samples, "a")
    assert both.predict(targets) == pytest.approx(one.predict(targets), abs=0.05)


def test_pickled_and_with_bare_values():
    samples = simulated(30)
    model = pickle.loads(pickle.dumps(kg.CoKriging(["c", "b"], MODEL).fit(samples, samples["a"].to_numpy())))
    assert_matches(moments(model, [[50, 50]])[0], textbook(samples, [50, 50]))
    assert "Secondary: c (30 samples, correlation -0.46)" in model.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"secondary": []}, "one or more different columns"),
        ({"secondary": ["b", "a"]}, "cannot also be a secondary"),
        ({"secondary": ["copy"]}, "cannot also be a secondary"),
        ({"secondary": ["bb"]}, "Did you mean 'b'"),
        ({"secondary": ["text"]}, "must be numbers"),
        ({"secondary": ["flat"]}, "'flat' does not vary"),
        ({"secondary": ["rare"]}, "too few samples of 'rare'"),
        ({"secondary": ["flat"], "variogram": MODEL}, "has no variable 'flat'"),
        ({"secondary": {"b": [1, 2]}}, "must be a DataFrame"),
        ({"secondary": {"b": simulated(30).eval("x = x + 1e5")}}, "same system"),
        ({"transform": {"bb": "log"}}, "not a variable"),
        ({"transform": "log", "variogram": MODEL}, "carries its own transforms"),
        ({"mean": 3}, "mean of every variable"),
        ({"variogram": "linear"}, "families with a sill"),
        ({"variogram": "bounded-linear"}, "valid only up to 1-D"),
        ({"variogram": kg.VariogramFit(nugget=0)}, "takes only family"),
        ({"variogram": 5}, "or a Coregionalisation"),
    ],
)
def test_refusals(options, message):
    samples = simulated(30).assign(copy=lambda t: t["a"], text="x", flat=0.1, rare=lambda t: t["b"][:3])
    with pytest.raises(kg.KrigletError, match=message):
        kg.CoKriging(**{"secondary": ["b"]} | options).fit(samples, "a")
