"""The options of the commands. Those of `kriglet map` are also what a recipe file holds.

Nothing heavy is imported here, since `kriglet --help` reads these classes.
"""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Subject:
    samples: Path
    """The samples: delimited text, a workbook, a vector file, Parquet, GSLIB or R data."""
    _: KW_ONLY
    value: str | None = None
    """The column to map."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file of points is read."""

    x: str | None = None
    """The easting or longitude column, if its name is not a usual one."""
    y: str | None = None
    """The northing or latitude column."""
    z: str | None = None
    """A third coordinate column, in the unit of the other two."""
    crs: str | None = None
    """The file's CRS, such as 28992. Longitude and latitude columns are WGS 84 unless this says otherwise."""
    sheet: str | None = None
    """The sheet of a workbook."""
    layer: str | None = None
    """The layer of a vector file, or the object in an R file."""
    decimal: str | None = None
    """The decimal mark, where the file leaves it in doubt."""
    encoding: str | None = None
    """The text encoding, where the file leaves it in doubt."""
    missing: tuple[str, ...] = ()
    """A code for a missing value, as in --missing=-9999; or "none" if such numbers are real. Repeatable."""


@dataclass(frozen=True)
class Reading(Layout, Subject):
    _: KW_ONLY
    where: str | None = None
    """Use only the rows for which this holds, such as "depth < 30 and soil == 'clay'"."""
    below_limit: Literal["half", "limit", "zero", "drop"] | None = None
    """What a value below a detection limit, such as "<0.5", becomes."""


@dataclass(frozen=True, kw_only=True)
class Area:
    to_crs: str | None = None
    """The map's CRS. By default the samples' if it is projected, and otherwise a projected one that fits them."""
    resolution: float | None = None
    """The cell size, in the unit of the map's CRS. By default a round one that gives about 500 cells across."""
    boundary: Path | None = None
    """Polygons outside which nothing is computed."""
    bounds: tuple[float, float, float, float] | None = None
    """The map's xmin, ymin, xmax and ymax. By default those of the boundary, or else of the samples."""
    like: Path | None = None
    """A raster whose cells the map should have."""
    level: float | None = None
    """The third coordinate at which to map samples that have one."""
    covariate: tuple[str, ...] = ()
    """NAME=RASTER: a covariate, from a raster or a table of cells. Repeatable."""
    categorical: tuple[str, ...] = ()
    """NAME=RASTER: a covariate whose values are classes. Repeatable."""


@dataclass(frozen=True, kw_only=True)
class Modelling:
    trend: str | None = None
    """The trend, such as "sqrt(dist) + soil". By default the sum of the covariates."""
    degree: int = 0
    """The degree of a polynomial trend of the coordinates."""
    variogram: str = "auto"
    """A family to fit, such as spherical, or a model: "Nugget(1) + Spherical(psill=2, range=300)"."""
    transform: str = "auto"
    """auto (the default), none, log, sqrt, box-cox or normal-score."""
    error_variance: str | None = None
    """The column that holds each sample's known error variance."""
    max_points: int | None = None
    """Use only so many nearest locations. By default all, while that is affordable."""
    radius: float | None = None
    """Use only the samples within this distance."""


@dataclass(frozen=True, kw_only=True)
class Choosing:
    method: Literal["auto", "kriging", "idw", "trend", "forest"] = "auto"
    """How to predict. The default, auto, cross-validates those that apply and takes the best."""
    power: float | None = None
    """The power of IDW. By default tuned by cross-validation."""
    cv: str = "auto"
    """The validation: auto (the default), loo, a number of folds, block, block:SIZE, buffer:RADIUS or knndm."""


@dataclass(frozen=True, kw_only=True)
class Bands:
    quantile: tuple[float, ...] = ()
    """Add a band with this quantile, such as 0.95. Repeatable."""
    exceed: tuple[float, ...] = ()
    """Add a band with the probability of exceeding this value. Repeatable."""
    components: bool = False
    """Add bands with the trend and the kriged residual."""
    block: bool = False
    """Predict the mean of each cell rather than the value at its centre."""
    cog: bool = False
    """Write a cloud-optimised GeoTIFF."""


@dataclass(frozen=True)
class Inspection(Area, Reading):
    """The samples, and where they are to be mapped."""


@dataclass(frozen=True)
class Study(Modelling, Inspection):
    """The samples, the area and a kriging model."""


@dataclass(frozen=True)
class Contest(Choosing, Study):
    """A study of several methods."""


@dataclass(frozen=True)
class Recipe(Bands, Contest):
    """All that decides a map."""

    _: KW_ONLY
    zones: Path | None = None
    """Polygons for each of which the mean is predicted, into zones.gpkg and zones.csv."""
    unit: str | None = None
    """The unit of the value, such as mg/kg, for the report."""
    netcdf: bool = False
    """Write map.nc as well."""
    report: bool = True
    """Write report.html (the default), or not."""


@dataclass(frozen=True)
class SavedModel:
    model: Path
    """A model.kriglet, or the folder of results that holds one."""
    _: KW_ONLY
    out: Path
    """A .tif file for a map; with --points, a .csv or .gpkg file."""
    points: Path | None = None
    """Predict at the points in this file rather than on a grid. Its columns may hold the covariates."""
    trust: tuple[str, ...] = ()
    """A type, named in a refusal, that the model's own regressor may contain. Repeatable."""


@dataclass(frozen=True)
class Reuse(Bands, Area, Layout, SavedModel):
    """A saved model, and where to predict with it."""
