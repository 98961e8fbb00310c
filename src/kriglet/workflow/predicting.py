"""Predicting with a saved model."""

from pathlib import Path

from kriglet.errors import KrigletError, counted
from kriglet.estimators.base import SpatialEstimator
from kriglet.io.zones import write_zones
from kriglet.persistence.loading import load
from kriglet.spatial.extraction import extract
from kriglet.spatial.overlap import MIX_UP
from kriglet.spatial.places import locate
from kriglet.workflow.account import Account, Stage
from kriglet.workflow.inputs import make_grid, open_covariates, read_file
from kriglet.workflow.mapping import write_map
from kriglet.workflow.options import Reuse
from kriglet.workflow.recipe_file import input_files
from kriglet.workflow.results_folder import check_output


def predict(options: Reuse, stage: Stage) -> Account:
    source = options.model / "model.kriglet" if options.model.is_dir() else options.model
    suffixes = (".tif", ".tiff") if options.points is None else (".csv", ".gpkg")
    check_output(options.out, suffixes, [source, *input_files(options)])
    model, account = load(source, trusted=options.trust), Account()
    account.add_model(model)
    if options.points is None:
        grid = make_grid(options, model.samples_.places)
        write_map(model, options.out, grid, open_covariates(options), options, options.level, account, stage)
    else:
        _at_points(model, options.points, options, account)
    account.add_files([str(options.out)])
    return account


def _at_points(model: SpatialEstimator, path: Path, options: Reuse, account: Account) -> None:
    if options.block or any((options.resolution, options.boundary, options.bounds, options.like, options.to_crs)):
        raise KrigletError("--points cannot go with the options that describe a grid.")
    points, covariates = read_file(path, options), open_covariates(options)
    points = points if points.crs or not model.crs_ else points.set_crs(model.crs_)
    if model.notice_distant(locate(points).places.in_crs(model.crs_)):
        raise KrigletError(f"The points lie far outside the area that the model sampled. {MIX_UP}")
    points = extract(points, covariates) if covariates.names else points
    found = model.predict_points(
        points,
        options.quantile,
        options.exceed,
        components=options.components,
        extrapolated=bool(model.covariate_ranges_),
    ).drop(columns="geometry")
    kept = points.rename(columns={name: f"{name}_given" for name in found.columns})
    write_zones(kept.assign(**found), options.out)
    filled = int(found["prediction"].notna().sum())
    account.data["points"] = {"filled": filled, "empty": len(found) - filled}
    account.say("Points", f"{counted(filled, 'point')} predicted, {len(found) - filled:,} empty")
