"""Telling apart the things that can supply covariates or cells."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from kriglet.errors import KrigletError
from kriglet.io.georeference import Layout, is_xarray, layout_of
from kriglet.io.rasters import RasterArray, RasterFile
from kriglet.spatial.cell_table import CellTable

Source = RasterFile | RasterArray | CellTable | dict[str, RasterArray]

_TABLE_SUFFIXES = ".csv .tsv .txt .dat .xlsx .xls .ods .rds .rdata .rda .parquet .geoparquet .shp .geojson .json .fgb"
_EITHER_SUFFIXES = (".gpkg", ".zip", ".gz", ".txt", ".dat")


def open_source(source: Any) -> Source:
    if isinstance(source, pd.DataFrame):
        return CellTable(source)
    if is_xarray(source):
        return RasterArray.each_of(source) if hasattr(source, "data_vars") else RasterArray(source)
    if not isinstance(source, str | os.PathLike):
        raise KrigletError(
            f"Expected a raster file, an xarray object or a table of grid cells, but got {type(source).__name__}."
        )
    suffix = Path(source).suffix.lower()
    if suffix in _EITHER_SUFFIXES or suffix not in _TABLE_SUFFIXES.split():
        try:
            return RasterFile(source)
        except KrigletError:
            if suffix not in _EITHER_SUFFIXES:
                raise
    from kriglet.io.points import read_points

    return CellTable(read_points(source))


def cells_of(source: Any) -> tuple[Layout, Any]:
    """The layout of a source's cells, and their outline if they do not fill it."""
    if is_xarray(source):
        return layout_of(source), None
    opened = open_source(source)
    if isinstance(opened, CellTable):
        return opened.cells()
    assert isinstance(opened, RasterFile)
    return opened.layout, None
