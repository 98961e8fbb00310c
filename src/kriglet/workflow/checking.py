"""A look at the samples before any long run."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from kriglet.core.sites import group_rows
from kriglet.errors import counted, listed, notify
from kriglet.io.crs import unit_name
from kriglet.spatial.frame import Frame
from kriglet.spatial.overlap import notice_strays
from kriglet.spatial.places import Places
from kriglet.workflow.account import Account
from kriglet.workflow.inputs import Inputs, load_inputs
from kriglet.workflow.options import Inspection

_PROBES_ACROSS = 200
_OUTLYING = 3.0
"""Interquartile ranges beyond a quartile: Tukey's "far out"."""


def check(options: Inspection) -> Account:
    inputs, account = load_inputs(options), Account()
    samples, reading = inputs.samples, inputs.reading
    taken = {key: reading[key] for key in ("format", "sheet", "separator", "decimal", "encoding") if reading.get(key)}
    columns = [str(name) for name in samples.columns if name != samples.active_geometry_name]
    gaps = {name: int(count) for name, count in samples.isna().sum().items() if count}
    account.data |= {"file": taken, "columns": columns, "gaps": gaps}
    account.say("File", f"{counted(reading['rows_read'], 'row')}; " + ", ".join(f"{k} {v!r}" for k, v in taken.items()))
    account.say("Columns", listed(columns, 30))
    account.add_samples(inputs, len(samples))
    account.say("Gaps", listed([f"{name!r} in {counted(count, 'row')}" for name, count in gaps.items()]) or "none")
    if options.value is not None:
        _describe_values(samples[inputs.value], account)
    account.add_grid(inputs.grid)
    with inputs.covariates:
        _describe_layout(inputs, account)
    return account


def _describe_values(values: pd.Series, account: Account) -> None:
    low, first, median, third, high = values.quantile([0, 0.25, 0.5, 0.75, 1])
    skew = float(np.nan_to_num(values.skew()))
    # Skewed amounts have a long tail by nature, so they are judged by their logarithms.
    scaled = np.log(values + values[values > 0].min()) if skew > 1 and low >= 0 else values
    lower, upper = scaled.quantile([0.25, 0.75])
    reach = _OUTLYING * (upper - lower) or np.inf
    outliers = values[(scaled < lower - reach) | (scaled > upper + reach)]
    facts = {"min": low, "q25": first, "median": median, "q75": third, "max": high, "mean": values.mean()}
    facts |= {"sd": values.std(), "skew": skew, "zeros": int((values == 0).sum())}
    account.data["values"] = facts | {"outlier_rows": outliers.index[:100].tolist(), "outliers": len(outliers)}
    account.say("Values", ", ".join(f"{name} {value:.6g}" for name, value in facts.items()))
    account.say("Outliers", listed([f"{value:.6g} (row {row})" for row, value in outliers.items()]) or "none")
    if skew > 1:
        notify(f"The values are skewed ({skew:.2f}). kriglet map will try a transform, unless a variogram is named.")


def _describe_layout(inputs: Inputs, account: Account) -> None:
    samples, grid = inputs.samples, inputs.grid
    coords = shapely.get_coordinates(samples.geometry.to_numpy(), include_z=inputs.reading["z"] is not None)
    frame = Frame.fit(coords, samples.crs)
    working, unit = frame.embed(coords), ""
    if samples.crs is not None:
        unit = f" (unit: {'metre' if frame.geographic else unit_name(samples.crs)})"
    location, first = group_rows(working.T)
    repeats = np.bincount(location) > 1
    account.data["repeated_locations"] = int(repeats.sum())
    rows = f": rows {listed(samples.index[repeats[location]])}" if repeats.any() else ""
    account.say("Repeats", counted(int(repeats.sum()), "repeated location") + rows)
    notice_strays(working, samples.index)
    if len(first) > 1:
        nearest = cKDTree(working[first]).query(working[first], 2)[0][:, 1]
        account.data["spacing"] = spacing = _spread(nearest)
        account.say("Spacing", f"to the nearest other location: {_written(spacing)}{unit}")

    # A lattice of the map's cells stands for all of them.
    rows_at, cols_at = (np.unique(np.linspace(0, n - 1, _PROBES_ACROSS).astype(int)) for n in grid.shape)
    cells = np.stack(np.meshgrid(grid.x[cols_at], grid.y[rows_at])).reshape(2, -1).T
    if grid.boundary is not None:
        cells = cells[shapely.contains_xy(grid.boundary, *cells.T)]
    if not len(cells):
        return
    flat = Frame.fit(coords[:, :2], samples.crs)
    probes = flat.embed(Places(cells, grid.crs).in_crs(samples.crs).coords)
    distances = cKDTree(flat.embed(coords[first, :2])).query(probes[np.isfinite(probes).all(axis=1)])[0]
    account.data["distance_to_samples"] = reach = _spread(distances)
    account.say("", f"from a cell to the nearest sample: {_written(reach)}{unit}")
    account.data["covariates"] = {}
    for name, values in inputs.covariates.sample(cells[:, 0], cells[:, 1], grid.crs).items():
        known, share = int(samples[name].notna().sum()), float(np.mean(pd.notna(values)))
        account.data["covariates"][name] = {"samples": known, "share_of_cells": share}
        account.say(
            "Covariate", f"{name!r} is known at {known:,} of {len(samples):,} samples and about {share:.0%} of cells"
        )


def _spread(distances: np.ndarray) -> dict[str, Any]:
    return dict(zip(("min", "median", "max"), np.quantile(distances, [0, 0.5, 1]).tolist(), strict=True))


def _written(spread: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value:,.6g}" for name, value in spread.items())
