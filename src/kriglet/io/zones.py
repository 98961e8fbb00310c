"""Writing zones, or any other vector results."""

import os
import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd

from kriglet.errors import KrigletError
from kriglet.io.atomic import whole_file, write_csv


def write_zones(frame: gpd.GeoDataFrame, path: str | os.PathLike) -> None:
    """Write a GeoPackage (`.gpkg`), or a CSV file without the geometry. An index of labels becomes a column."""
    from pyogrio.errors import DataLayerError, DataSourceError

    suffix = Path(path).suffix.lower()
    if not isinstance(frame, gpd.GeoDataFrame):
        raise KrigletError(f"write_zones takes a GeoDataFrame, as from predict_zones, not a {type(frame).__name__}.")
    if suffix not in (".gpkg", ".csv"):
        raise KrigletError(f"Cannot write {path}: zones are written as .gpkg or .csv.")
    is_labelled = any(frame.index.names) or not frame.index.equals(pd.RangeIndex(len(frame)))
    repeats_column = all(name in frame.columns for name in frame.index.names)
    frame = frame.reset_index(drop=repeats_column or not is_labelled)
    if suffix == ".csv":
        write_csv(pd.DataFrame(frame.drop(columns=frame.geometry.name)), path)
        return
    # GeoPackage ignores case in names. The results come last, and keep theirs.
    names: list[str] = []
    for name in map(str, frame.columns[::-1]):
        while name.lower() in map(str.lower, names):
            name += "_"
        names.append(name)
    frame = frame.rename(columns=dict(zip(frame.columns[::-1], names, strict=True)))
    # GeoPackage takes a column named fid for its key, which must be unique whole numbers.
    key = "fid"
    while key in [str(name).lower() for name in frame.columns]:
        key += "_"
    with whole_file(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # a local grid has none
        try:
            frame.to_file(temporary, driver="GPKG", layer=Path(path).stem, engine="pyogrio", index=False, FID=key)
        except (DataLayerError, DataSourceError, ValueError) as error:
            raise KrigletError(f"Cannot write {path}: {error}") from error
