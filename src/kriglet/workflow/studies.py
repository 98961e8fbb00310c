"""The jobs that stop short of a map, or go beyond one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kriglet.estimators.kriging import Kriging
from kriglet.io.atomic import whole_file, write_csv
from kriglet.spatial.extraction import extract
from kriglet.workflow.account import Account, Stage
from kriglet.workflow.inputs import Inputs, load_inputs, read_samples
from kriglet.workflow.mapping import compare_methods
from kriglet.workflow.methods import candidates, make_kriging, require_rasters, trend_formula
from kriglet.workflow.options import Contest, Study
from kriglet.workflow.recipe_file import input_files
from kriglet.workflow.results_folder import check_output


def rank_methods(options: Contest, test: Path | None, out: Path | None, stage: Stage) -> Account:
    check_output(out, (".csv",), [*input_files(options), *([test] if test else [])])
    inputs, account, held_out = load_inputs(options), Account(), None
    if test is not None:
        held_out = read_samples(replace(options, samples=test, where=None))
        held_out = extract(held_out, inputs.covariates) if inputs.covariates.names else held_out
    comparison = compare_methods(options, inputs, candidates(options, inputs), stage, held_out)
    usable = comparison.models[comparison.choice].read_samples(inputs.samples, inputs.value, options.error_variance)
    account.add_samples(inputs, len(usable))
    account.add_comparison(comparison)
    worst = comparison.worst(5)[["observed", "prediction", "error"]]
    account.data["largest_errors"] = worst.reset_index().to_dict("records")
    account.say("Worst", worst.reset_index().to_string(index=False, float_format="{:.5g}".format))
    if out is not None:
        write_csv(comparison.table, out, index=True)
        account.add_files([str(out)])
    return account


def _fitted_kriging(options: Study, stage: Stage, on_grid: bool) -> tuple[Kriging, Inputs, Account]:
    inputs, account = load_inputs(options), Account()
    if on_grid:
        require_rasters(options, inputs)
    stage("Fitting")
    model = make_kriging(options, trend_formula(options, inputs))
    model.fit(inputs.samples, inputs.value, options.error_variance)
    account.add_samples(inputs, len(model.samples_))
    account.add_model(model)
    return model, inputs, account


def show_variogram(options: Study, binning: dict[str, Any], outs: tuple[Path, ...], stage: Stage) -> Account:
    from kriglet.variography.empirical import empirical_variogram

    for out in outs:
        check_output(out, (".csv", ".png", ".svg", ".pdf"), input_files(options))
    model, _, account = _fitted_kriging(options, stage, on_grid=False)
    seen = model.observations_  # on the scale, and at the distances, that the model describes
    empirical = empirical_variogram(seen.coords, seen.residuals(), **binning)
    name = model.samples_.name + (" (transformed)" if model.transform_ else "")
    empirical = replace(empirical, name=name, unit=model.distance_unit_)
    table = empirical.to_frame()
    azimuths = table["azimuth"] if "azimuth" in table else [None] * len(table)
    table["model"] = [model.variogram_(lag, azimuth) for lag, azimuth in zip(table["lag"], azimuths, strict=True)]
    account.data["bins"] = table.to_dict("records")
    account.say("Bins", table.to_string(index=False, float_format="{:.6g}".format))
    for out in outs:
        if out.suffix.lower() == ".csv":
            write_csv(table, out)
            continue
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        empirical.plot(model.variogram_, ax=figure.subplots())
        with whole_file(out) as temporary:
            figure.savefig(temporary, dpi=150)
    if outs:
        account.add_files([str(out) for out in outs])
    return account


def draw_realisations(options: Study, count: int, seed: int, conditional: bool, out: Path, stage: Stage) -> Account:
    from kriglet.io.geotiff import write_raster

    check_output(out, (".tif", ".tiff", ".nc"), input_files(options))
    model, inputs, account = _fitted_kriging(options, stage, on_grid=True)
    stage("Simulating")
    fields = model.simulate(inputs.grid, count, seed, inputs.covariates, conditional=conditional, z=options.level)
    write_raster(fields, out)
    account.add_grid(inputs.grid)
    account.data |= {"realisations": count, "seed": seed, "conditional": conditional}
    account.say("", f"{count:,} {'' if conditional else 'un'}conditional realisations from seed {seed}")
    account.add_files([str(out)])
    return account


def suggest_sites(options: Study, count: int, out: Path | None, stage: Stage) -> Account:
    from kriglet.estimators.sampling_design import suggest
    from kriglet.io.zones import write_zones

    check_output(out, (".csv", ".gpkg"), input_files(options))
    model, inputs, account = _fitted_kriging(options, stage, on_grid=True)
    stage("Choosing sites")
    sites = suggest(model, inputs.grid, count, inputs.covariates, z=options.level)
    sites = sites.assign(x=sites.geometry.x, y=sites.geometry.y)
    table = sites.drop(columns="geometry")
    account.add_grid(inputs.grid)
    account.data["sites"] = table.to_dict("records")
    account.say(
        "Sites",
        table.to_string(formatters={"x": "{:.10g}".format, "y": "{:.10g}".format}, float_format="{:.4g}".format),
    )
    if out is not None:
        write_zones(sites, out)
        account.add_files([str(out)])
    return account
