"""Reading vector data: samples, boundaries and zones."""

import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas as gpd
from shapely import Geometry

from kriglet.errors import KrigletError
from kriglet.io.files import choose_part, existing_file, unreadable_as

PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".pq")


def read_vector(source: Any, layer: str | int | None = None) -> gpd.GeoDataFrame:
    """A GeoDataFrame from a file, a GeoDataFrame or GeoSeries, a Shapely geometry, or a list of geometries."""
    if isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name is not None:
        return source
    if isinstance(source, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=source)
    if isinstance(source, Geometry):
        return gpd.GeoDataFrame(geometry=[source])
    if isinstance(source, list | tuple) and all(isinstance(item, Geometry) for item in source):
        return gpd.GeoDataFrame(geometry=list(source))
    path = existing_file(source, folder_too=True)
    frame = read_layer(path, layer)
    if not isinstance(frame, gpd.GeoDataFrame):
        raise KrigletError(f"{path.name} is a table without geometry. Give a GeoPackage, Shapefile or GeoJSON file.")
    return frame


def read_layer(path: Path, layer: str | int | None = None, encoding: str | None = None) -> Any:
    """One layer of a file: a GeoDataFrame, or a DataFrame if it has no geometry."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(path)
    with unreadable_as(path, "vector data"):
        layers = _layers(path)
        dataset, name = layers[choose_part(layer, list(layers), path, "layer")]
        frame = gpd.read_file(dataset, layer=name, engine="pyogrio", encoding=encoding)
    crs = frame.crs if isinstance(frame, gpd.GeoDataFrame) else None
    if crs is not None and crs.name.startswith("Undefined"):  # how a GeoPackage says "none"
        frame = frame.set_crs(None, allow_override=True)
    frame.attrs["layer"] = name
    return frame


def _layers(path: Path) -> dict[str, tuple[str, str]]:
    """For each layer, the data set that holds it and its name there. Layers with geometry hide plain tables."""
    import pyogrio

    datasets = [str(path.resolve())]
    if path.suffix.lower() == ".zip":
        # GDAL does not look inside folders of an archive, which is how zipping a folder stores it.
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        inside = [name for name in members if PurePosixPath(name).suffix.lower() in (".shp", ".gpkg", ".geojson")]
        if not inside and not any(".gdb/" in name.lower() for name in members):
            raise KrigletError(f"{path.name} holds no Shapefile, GeoPackage or GeoJSON. Unzip it and name the table.")
        datasets = [f"/vsizip/{datasets[0]}/{name}" for name in inside] or datasets
    found = [(dataset, name, kind) for dataset in datasets for name, kind in pyogrio.list_layers(dataset)]
    found = [item for item in found if item[2] is not None] or found
    repeated = len({name for _, name, _ in found}) < len(found)
    return {f"{dataset.split('.zip/')[-1]}:{name}" if repeated else name: (dataset, name) for dataset, name, _ in found}


def _read_parquet(path: Path) -> Any:
    import pandas as pd
    from pyarrow import parquet

    with unreadable_as(path, "Parquet"):
        has_geometry = b"geo" in (parquet.read_schema(path).metadata or {})
        return gpd.read_parquet(path) if has_geometry else pd.read_parquet(path)
