"""Reading the points at which to predict, in the light of how the samples were given."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError
from kriglet.spatial.places import Source, locate
from kriglet.spatial.samples import with_derived

if TYPE_CHECKING:
    from kriglet.estimators.base import SpatialEstimator


def locate_targets(model: "SpatialEstimator", X: Any) -> Source:
    coords, own = model.coords_and_crs()[0] or model.samples_.coordinate_names or None, model.samples_
    is_table = isinstance(X, pd.DataFrame)
    by_position = coords is not None and not any(isinstance(name, str) for name in coords)
    has_names = is_table and coords is not None and all(name in X.columns for name in np.ravel(coords))
    explicit = model.coords_and_crs()[0] is not None or getattr(X, "active_geometry_name", None) is None
    # The fitted columns mean what they meant then; others speak for themselves, as longitude and latitude do.
    source = locate(X, coords, model.crs_) if by_position or (has_names and explicit) else locate(X)
    dimensions, expected = source.places.coords.shape[1], own.places.coords.shape[1]
    if source.from_geometry and (dimensions, expected) == (3, 2):
        source, dimensions = source.flattened(), 2
    if by_position and not is_table and source.table is not None:
        dimensions, expected = source.table.shape[1], getattr(model, "n_features_in_", source.table.shape[1])
    if dimensions != expected:
        raise KrigletError(
            f"X has {dimensions} features, but {type(model).__name__} is expecting {expected} features as input: "
            "a row of coordinates for each point, like the samples'. Reshape your data if it is one point."
        )
    columns = {name: source.column(name) for name in model.needed_covariates()}
    places = dataclasses.replace(source.places, columns=columns).in_crs(model.crs_)
    return dataclasses.replace(source, places=with_derived(places, own.derived))
