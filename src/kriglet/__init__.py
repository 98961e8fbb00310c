"""Spatial interpolation: variograms, kriging, IDW and honest validation."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0.dev0"

# Names load on first use, so that `import kriglet` and `kriglet --help` cost nothing.
_PUBLIC = {
    "errors": ["KrigletError", "KrigletWarning"],
    "threads": ["use_threads"],
    "models.variogram": ["MeasurementError", "Nugget", "Variogram"],
    "models.families": [
        *["BoundedLinear", "Circular", "Cubic", "Exponential", "Gaussian", "HoleEffect"],
        *["Linear", "Matern", "Pentaspherical", "Power", "Spherical", "Stable"],
    ],
    "models.transforms": ["BoxCox", "Log", "NormalScore", "Sqrt"],
    "estimators.indicator": ["IndicatorKriging"],
    "models.converters": ["from_gstat", "from_pykrige"],
    "models.fit_options": ["VariogramFit"],
    "models.neighbourhood": ["Neighbourhood"],
    "io.points": ["read_points"],
    "io.geotiff": ["write_raster"],
    "spatial.grid": ["Grid"],
    "spatial.covariates": ["Categorical", "Raster"],
    "spatial.extraction": ["extract"],
    "estimators.cokriging": ["CoKriging"],
    "models.coregionalisation": ["Coregionalisation"],
    "variography.cross": ["CrossVariograms", "cross_variograms"],
    "estimators.idw": ["IDW"],
    "estimators.kriging": ["Kriging"],
    "estimators.regression_kriging": ["RegressionKriging"],
    "estimators.trend": ["Trend"],
    "variography.empirical": ["EmpiricalVariogram", "empirical_variogram", "variogram_map"],
    "validation.cross_validation": ["cross_validate", "evaluate"],
    "estimators.simulation": ["simulate"],
    "estimators.sampling_design": ["suggest"],
    "io.zones": ["write_zones"],
    "persistence.loading": ["load"],
    "validation.results": ["Validation"],
    "validation.comparing": ["compare"],
    "validation.comparison": ["Comparison"],
    "validation.splitters": ["BlockKFold", "BufferedLeaveOneOut"],
    "validation.matching": ["KNNDM"],
    "validation.distances": ["FoldDistances", "fold_distances"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("kriglet.plot")
    if name not in _HOME:
        raise AttributeError(f"module 'kriglet' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kriglet.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
