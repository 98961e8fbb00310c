"""Adding covariates to a table of samples."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.crs import describe_crs
from kriglet.spatial.cell_table import locate
from kriglet.spatial.covariates import Covariates


def extract(samples: pd.DataFrame, rasters: Any, *, coords: Any = None, crs: Any = None) -> gpd.GeoDataFrame:
    """A copy of `samples` with a column for each covariate, holding the value of the cell that contains each sample.

    `coords` and `crs` describe a plain DataFrame. Samples that lack a covariate are kept, and named in a notice.
    """
    x, y, crs = locate(samples, coords, crs)
    with Covariates(rasters) as covariates:
        columns = covariates.sample(x, y, crs)
        _report_gaps(covariates, columns, samples.index, x, y, crs)
    result = samples.copy()
    if getattr(result, "active_geometry_name", None) is None:
        result = gpd.GeoDataFrame(result, geometry=gpd.points_from_xy(x, y), crs=crs)
    elif result.crs is None and coords is None:
        result = result.set_crs(crs) if crs else result
    if result.active_geometry_name in columns:
        raise KrigletError(f"A covariate cannot be named {result.active_geometry_name!r}.")
    if replaced := [repr(name) for name in columns if name in samples.columns]:
        notify(f"The samples' own {listed(replaced)} gave way to the covariate of the same name.")
    return result.assign(**columns)


def _report_gaps(
    covariates: Covariates, columns: dict[str, Any], labels: pd.Index, x: np.ndarray, y: np.ndarray, crs: Any
) -> None:
    lacking = {name: missing for name, values in columns.items() if (missing := pd.isna(values)).any()}
    for name, covered in covariates.covers(x, y, crs, lacking).items():
        if not covered.any():
            swapped = covariates.covers(y, x, crs, [name])[name].any()
            raise KrigletError(
                f"All samples lie outside the covariate {name!r}; the first is at ({x[0]:.10g}, {y[0]:.10g}). "
                f"Their CRS, {describe_crs(crs)}, or the covariate's may be wrong, or x and y may be swapped"
                + (": swapped, they would fall inside." if swapped else ".")
            )
        missing, outside = lacking[name], int((~covered).sum())
        counts = {"outside it": outside, "on cells without data": int(missing.sum()) - outside}
        notify(
            f"{name!r} has no value at {counted(int(missing.sum()), 'sample')} "
            f"({', '.join(f'{count:,} {where}' for where, count in counts.items() if count)}): "
            f"{'row' if missing.sum() == 1 else 'rows'} {listed(labels[missing])}."
        )
