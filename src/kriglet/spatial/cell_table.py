"""Tables that hold a row for each cell of a grid."""

from typing import Any

import numpy as np
import pandas as pd
import pyproj
import shapely
from affine import Affine

from kriglet.errors import KrigletError
from kriglet.io.columns import find_column, find_coordinates, looks_geographic
from kriglet.io.crs import check_degrees, parse_crs, reproject
from kriglet.io.georeference import Layout
from kriglet.spatial.classes import Classes, value_of
from kriglet.spatial.sampling import wrap_longitudes

_REACH = 1.5  # spacings: one cell past the table's edge, where samples taken on the boundary often lie
_QUANTUM = 2.0**-20  # of a spacing: rounding to this makes a tie a tie, whatever the float error


def locate(table: Any, coords: Any = None, crs: Any = None) -> tuple[np.ndarray, np.ndarray, pyproj.CRS | None]:
    """The x, y and CRS of a table's rows. Polygons stand at their centroids; `crs` is for a table without one."""
    if not isinstance(table, pd.DataFrame):
        raise KrigletError(f"Expected a DataFrame or a GeoDataFrame, but got {type(table).__name__}.")
    crs = parse_crs(crs)
    if coords is None and getattr(table, "active_geometry_name", None) is not None:
        centres = shapely.centroid(table.geometry.to_numpy())
        centres[shapely.is_empty(centres)] = None
        x, y, crs = shapely.get_x(centres), shapely.get_y(centres), table.crs or crs
    else:
        names = find_coordinates(table.columns) if coords is None else [find_column(c, table.columns) for c in coords]
        if names is None or len(names) < 2:
            raise KrigletError("The table has no coordinate columns with usual names. Name them with coords=.")
        try:
            x, y = (table[name].to_numpy(float, na_value=np.nan) for name in names[:2])
        except (TypeError, ValueError) as error:
            raise KrigletError(f"The coordinates {names[0]!r} and {names[1]!r} must be numbers: {error}.") from error
        if crs is None and looks_geographic(names[0], names[1], x, y, table.index):
            crs = parse_crs(4326)
    check_degrees(x, y, crs, table.index)
    return x, y, crs


class CellTable:
    """Joins points to the nearest row of a table."""

    def __init__(self, table: pd.DataFrame) -> None:
        from scipy.spatial import cKDTree

        x, y, self.crs = locate(table)
        # In reading order, so that the order of the rows cannot decide between equally near cells.
        order = np.lexsort((x, -y))
        order = order[np.isfinite(x[order]) & np.isfinite(y[order])]
        self._table, self._centres = table.iloc[order], np.column_stack([x[order], y[order]])
        if len(order) < 2:
            raise KrigletError("A table of grid cells needs at least two rows with coordinates.")
        if (repeated := ~np.diff(self._centres, axis=0).any(axis=1)).any():
            at = ", ".join(f"{value:.10g}" for value in self._centres[repeated.argmax()])
            raise KrigletError(f"A table of grid cells needs one row for each cell, but has several at ({at}).")
        self._low, self._high = self._centres.min(axis=0), self._centres.max(axis=0)
        probes = self._centres[:: 1 + len(order) // 2000]
        distances = cKDTree(self._centres).query(probes, k=2)[0][:, 1]
        self._spacing = float(np.median(distances))
        self._tree = cKDTree(self._scaled(self._centres))
        lattice = self._lattice()
        self._reach = (
            _REACH * float(np.quantile(distances, 0.9) if lattice is None else lattice[0].max()) / self._spacing
        )
        self.names = [name for name in table.columns if table[name].dtype.name != "geometry"]
        self._columns: dict[Any, Any] = {}

    def rows_at(self, x: np.ndarray, y: np.ndarray, crs: pyproj.CRS | None) -> np.ndarray:
        """The nearest row to each point, or -1 if none is within reach."""
        x, y = reproject(x, y, crs, self.crs)
        with np.errstate(invalid="ignore", over="ignore"):
            if (shared_crs := self.crs or crs) is not None and shared_crs.is_geographic:
                x = wrap_longitudes(x, (self._low[0] + self._high[0]) / 2)
            points = self._scaled(np.column_stack([x, y]))
        rows, located = np.full(len(x), -1), np.isfinite(points).all(axis=1)
        distances, nearest = self._tree.query(points[located], distance_upper_bound=self._reach)
        rows[located] = np.where(np.isfinite(distances), nearest, -1)
        return rows

    def values(self, name: Any, rows: np.ndarray) -> Any:
        if name not in self._columns:
            column = self._table[name]
            is_class = column.dtype == bool or isinstance(value := value_of(column, name), Classes)
            self._columns[name] = pd.Categorical(column) if is_class else value
        return pd.api.extensions.take(self._columns[name], rows, allow_fill=True)

    def cells(self) -> tuple[Layout, Any]:
        """The raster that the rows are cells of, and their outline; None if they fill it."""
        if (lattice := self._lattice()) is None:
            raise KrigletError("The table's rows are not the centres of a regular grid. Use Grid.from_boundary.")
        (dx, dy), (cols, rows) = lattice[0].tolist(), lattice[1].T
        left, top = float(self._low[0]) - dx / 2, float(self._high[1]) + dy / 2
        rows = rows.max() - rows
        layout = Layout(Affine(dx, 0, left, 0, -dy, top), (int(rows.max()) + 1, int(cols.max()) + 1), self.crs)
        if len(rows) == layout.shape[0] * layout.shape[1]:
            return layout, None
        breaks = (np.diff(rows) != 0) | (np.diff(cols) != 1)
        first, last = np.r_[True, breaks], np.r_[breaks, True]
        west, east, row = cols[first], cols[last] + 1, rows[first]
        runs = shapely.box(left + west * dx, top - (row + 1) * dy, left + east * dx, top - row * dy)
        return layout, shapely.union_all(runs)

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        return np.rint((points - self._low) / (self._spacing * _QUANTUM)) * _QUANTUM

    def _lattice(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The cell size and each row's whole steps from the south-west, if the centres are evenly spaced."""
        steps = []
        for axis in self._centres.T:
            gaps = np.diff(np.unique(axis))
            gaps = gaps[gaps > 0.02 * self._spacing]  # smaller ones come from rounded coordinates
            if len(gaps) and gaps.min() < 0.9 * self._spacing:
                return None
            steps.append(np.ptp(axis) / np.rint(gaps / gaps.min()).sum() if len(gaps) else self._spacing)
        places = (self._centres - self._low) / steps
        whole = np.rint(places)
        return (np.array(steps), whole.astype(np.int64)) if np.abs(places - whole).max() < 0.02 else None
