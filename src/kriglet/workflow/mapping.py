"""The whole job: read, compare, fit, map and write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kriglet import __version__
from kriglet.errors import KrigletError, collect_notices, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.outputs import Outputs
from kriglet.io.atomic import write_csv
from kriglet.validation.comparing import compare
from kriglet.validation.comparison import Comparison
from kriglet.workflow.account import Account, Stage, silent
from kriglet.workflow.inputs import Inputs, load_inputs
from kriglet.workflow.methods import candidates, require_rasters, validation_scheme
from kriglet.workflow.options import Bands, Contest, Recipe
from kriglet.workflow.recipe_file import fingerprints, input_files, read_recipe, recipe_text
from kriglet.workflow.results_folder import SUMMARY, as_json, results_folder, written_earlier

_FEWEST_TO_VALIDATE = 3
_RECIPE = "recipe.toml"


@dataclass(frozen=True)
class MapResult:
    """All that the report describes."""

    recipe: Recipe
    inputs: Inputs
    model: SpatialEstimator
    method: str
    """The model's name in the comparison."""
    comparison: Comparison | None
    raster: Path
    zones: pd.DataFrame | None
    digests: dict[Path, str]
    summary: dict[str, Any]
    """The contents of summary.json."""


def make_map(recipe: Recipe | Path, out: Path, stage: Stage = silent, client: Any = None) -> Account:
    """Carry out a recipe, or the one in a file. The results appear in the folder `out` all together, or not at all."""
    account = Account({"kriglet": __version__})
    with collect_notices() as notices:
        # A recipe that is run where it lies may have been written or annotated by hand, so it stays as it is.
        in_place = isinstance(recipe, Path) and recipe.resolve() == (out.expanduser() / _RECIPE).resolve()
        recipe = read_recipe(recipe) if isinstance(recipe, Path) else recipe
        account.data["notices"], listed_earlier = notices, written_earlier(out.expanduser())
        with results_folder(out, _file_names(recipe), input_files(recipe), _RECIPE if in_place else None) as staging:
            result = _map_into(staging, recipe, account, stage, client)
            if recipe.netcdf:
                _write_netcdf(result.raster, staging / "map.nc")
            if not in_place:
                (staging / _RECIPE).write_text(recipe_text(recipe, result.digests, out.expanduser()), encoding="utf-8")
            if recipe.report:
                from kriglet.workflow.report import write_report

                stage("Writing the report")
                write_report(result, staging / "report.html")
            account.add_files(
                sorted(
                    {
                        SUMMARY,
                        *[_RECIPE] * (not in_place or _RECIPE in listed_earlier),
                        *(path.name for path in staging.iterdir()),
                    }
                ),
                out,
            )
            (staging / SUMMARY).write_text(as_json(account.data), encoding="utf-8")
    for notice in notices:
        notify(notice)
    return account


def _file_names(recipe: Recipe) -> list[str]:
    optional = {
        "report.html": recipe.report,
        "map.nc": recipe.netcdf,
        "zones.gpkg": recipe.zones,
        "zones.csv": recipe.zones,
    }
    return ["map.tif", SUMMARY, "cv.csv", "model.kriglet", _RECIPE, *filter(optional.get, optional)]


def _map_into(staging: Path, recipe: Recipe, account: Account, stage: Stage, client: Any) -> MapResult:
    stage("Reading")
    Outputs.of(True, recipe.quantile, recipe.exceed)  # refused now, rather than after the comparison
    inputs, digests = load_inputs(recipe), fingerprints(recipe)
    polygons = None
    if recipe.zones is not None:
        from kriglet.io.vectors import read_vector

        polygons = read_vector(recipe.zones)
    require_rasters(recipe, inputs)
    needs_kriging = bool(recipe.quantile or recipe.exceed or recipe.components or recipe.block or recipe.zones)
    method, model, comparison = choose_model(recipe, inputs, stage, needs_kriging and recipe.method == "auto")
    account.data["method"] = method
    account.add_samples(inputs, len(model.samples_))
    account.add_model(model)
    if comparison is not None:
        account.add_comparison(comparison)
    write_csv(_validation_table(comparison, method), staging / "cv.csv", index=True)
    model.save(staging / "model.kriglet")

    with inputs.covariates:
        write_map(
            model, staging / "map.tif", inputs.grid, inputs.covariates, recipe, recipe.level, account, stage, client
        )
        zones = None
        if polygons is not None:
            from kriglet.io.zones import write_zones

            stage("Averaging zones")
            zones = model.predict_zones(
                polygons, inputs.grid, inputs.covariates, recipe.quantile, recipe.exceed, z=recipe.level
            )
            for name in ("zones.gpkg", "zones.csv"):
                write_zones(zones, staging / name)
    return MapResult(recipe, inputs, model, method, comparison, staging / "map.tif", zones, digests, account.data)


def write_map(
    model: SpatialEstimator,
    path: Path,
    grid: Any,
    covariates: Any,
    bands: Bands,
    level: float | None,
    account: Account,
    stage: Stage,
    client: Any = None,
) -> None:
    counts = model.write_grid(
        path,
        grid,
        covariates,
        quantiles=bands.quantile,
        exceed=bands.exceed,
        block=bands.block,
        components=bands.components,
        extrapolated=bool(model.covariate_ranges_),
        z=level,
        cog=bands.cog,
        progress=stage("Mapping"),
        client=client,
    )
    account.add_grid(grid)
    account.add_cells(counts)


def compare_methods(
    options: Contest,
    inputs: Inputs,
    models: dict[str, SpatialEstimator],
    stage: Stage,
    test: pd.DataFrame | None = None,
) -> Comparison:
    return compare(
        models,
        inputs.samples,
        inputs.value,
        validation_scheme(options, inputs),
        test=test,
        area=inputs.grid,
        error_variance=options.error_variance,
        candidates=list(models),
        progress=stage("Cross-validating"),
    )


def choose_model(
    options: Contest, inputs: Inputs, stage: Stage, needs_uncertainty: bool
) -> tuple[str, SpatialEstimator, Comparison | None]:
    """The name of the best candidate, that model fitted to all samples, and the evidence."""
    models = candidates(options, inputs, needs_uncertainty)
    validation_scheme(options, inputs)

    def fitted(name: str) -> SpatialEstimator:
        stage("Fitting")
        return models[name].fit(inputs.samples, inputs.value, options.error_variance)

    # A method that was asked for and cannot be fitted should say why before its folds do.
    only = fitted(options.method) if options.method != "auto" else None
    if only is not None and len(only.samples_) < _FEWEST_TO_VALIDATE:
        notify("There are too few samples to validate the map.")
        return options.method, only, None
    try:
        comparison = compare_methods(options, inputs, models, stage)
    except KrigletError as error:
        if only is None and options.radius is None:
            raise
        name = "kriging" if only is None else options.method
        only = only or fitted(name)
        notify(f"The map could not be validated. {error}")
        return name, only, None
    if only is None and not models[comparison.choice].has_uncertainty:
        notify("IDW was chosen, so the map has no sd band. --method kriging gives one.")
    return comparison.choice, only or fitted(comparison.choice), comparison


def _validation_table(comparison: Comparison | None, method: str) -> pd.DataFrame:
    from kriglet.validation.scores import COLUMNS

    if comparison is None or method not in comparison.validations:
        return pd.DataFrame(columns=COLUMNS)
    others = {
        f"prediction_{name.replace(' ', '_')}": each for name, each in comparison.validations.items() if name != method
    }
    return comparison.validations[method].table.assign(
        **{k: v.table["prediction"].to_numpy() for k, v in others.items()}
    )


def _write_netcdf(raster: Path, path: Path) -> None:
    import rasterio

    from kriglet.io.geotiff import write_raster
    from kriglet.spatial.grid import Grid

    with rasterio.open(raster) as file:
        bands, dtype = {name: file.read(band) for band, name in enumerate(file.descriptions, 1)}, file.dtypes[0]
    write_raster(Grid.like(raster).dataset(bands), path, dtype=dtype)
