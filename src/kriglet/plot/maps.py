"""Maps of samples and of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kriglet.errors import KrigletError, counted, nearest_names
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.idw import IDW
from kriglet.estimators.outputs import RESIDUAL, TREND, shortest
from kriglet.io.georeference import is_xarray, layers_of, layout_of, spatial_dims
from kriglet.plot.basemap import MAP_SIZE, draw_boundary, finish_map
from kriglet.plot.style import (
    INK,
    PROBABILITY,
    SIGNED,
    UNCERTAINTY,
    VALUES,
    add_colour_bar,
    labelled,
    one_axes,
    plain,
    several_axes,
)
from kriglet.spatial.places import Places, locate

MOST_PIXELS = 1500
"""The most cells drawn along a side."""
MOST_MARKERS = 5000
"""The most samples marked on a raster, which more would hide."""
_EXCEED = "p_exceed_"
_PANEL_SIZE = (4.2, 4.4)


def samples(
    X: Any,
    y: Any = None,
    *,
    boundary: Any = None,
    unit: str | None = None,
    coords: Any = None,
    crs: Any = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The samples `X`, coloured by their values `y`, or those of a fitted model. `style` goes to `scatter`."""
    if isinstance(X, SpatialEstimator):
        X.require_fit()
    found = X.samples_ if isinstance(X, SpatialEstimator) else IDW(coords=coords, crs=crs).read_samples(X, y)
    points, order = _in_plan(found.places), np.argsort(found.values)  # high values go on top
    ax, size = one_axes(ax, MAP_SIZE), float(np.clip(6000 / len(points), 1, 30))
    look = _options(cmap=VALUES, s=size, edgecolors=INK, linewidths=0.3 * (size > 8), rasterized=size < 2, zorder=3)
    dots = ax.scatter(points[order, 0], points[order, 1], c=found.values[order], **look | style)
    draw_boundary(ax, boundary, found.places.crs)
    ax.autoscale_view()
    # Samples along a line would leave the axes no height.
    widest = max(np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim()))
    for limits, set_limits in ((ax.get_xlim(), ax.set_xlim), (ax.get_ylim(), ax.set_ylim)):
        half = max(np.ptp(limits), widest / 4) / 2
        set_limits(np.mean(limits) - half, np.mean(limits) + half)
    finish_map(ax, found.places.crs, points)
    add_colour_bar(ax, dots, labelled(found.name, unit))
    ax.set_title(counted(len(points), "sample"))
    return ax


def layer(
    maps: Any,
    variable: str | None = None,
    *,
    boundary: Any = None,
    samples: Any = None,
    title: str | None = None,
    name: str | None = None,
    unit: str | None = None,
    colour_bar: bool = True,
    scale_bar: bool = True,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """One `variable` of the output of `predict_grid`, or a DataArray.

    Parameters
    ----------
    boundary : Polygons to outline, or a `Grid` that has them.
    samples : Points to mark, or a fitted model.
    name, unit : What the colour bar shows.
    style : Goes to `imshow`: `cmap`, `vmin`, `vmax`, `norm` and the like.
    """
    cells, (transform, (rows, cols), crs) = _cells(maps, variable), layout_of(maps)
    left, top = transform.c, transform.f
    right, bottom = left + transform.a * cols, top + transform.e * rows
    ax = one_axes(ax, MAP_SIZE)
    look = _options(cmap=VALUES, interpolation="nearest", origin="upper") | style
    image = ax.imshow(cells, extent=(left, right, bottom, top), **look)
    margin = 0.02 * max(abs(right - left), abs(top - bottom)) * bool(np.isnan(cells).any())
    ax.set_xlim(min(left, right) - margin, max(left, right) + margin)
    ax.set_ylim(min(bottom, top) - margin, max(bottom, top) + margin)
    draw_boundary(ax, boundary, crs)
    if samples is not None:
        places = samples.samples_.places if isinstance(samples, SpatialEstimator) else locate(samples).places
        if len(points := _in_plan(places.in_crs(crs))) <= MOST_MARKERS:
            size = float(np.clip(1500 / max(len(points), 1), 1, 9))
            ax.scatter(points[:, 0], points[:, 1], s=size, c=INK, edgecolors="white", linewidths=size / 25, zorder=3)
    filled = np.argwhere(np.isfinite(cells))[:: 1 + cells.size // 5000, ::-1] / cells.shape[::-1]
    finish_map(ax, crs, filled * (right - left, bottom - top) + (left, top), scale_bar)
    if colour_bar:
        add_colour_bar(ax, image, labelled(name or variable or next(iter(layers_of(maps))), unit))
    ax.set_title(plain(title or ""))
    return ax


def prediction(maps: Any, **options: Any) -> Axes:
    """The predicted values. `options` are those of `layer`."""
    return layer(maps, "prediction", **_options(title="Prediction") | options)


def sd(maps: Any, *, name: str | None = None, **options: Any) -> Axes:
    """The standard deviation of the prediction; darker is less certain. `options` are those of `layer`."""
    look = _options(title="Uncertainty", cmap=UNCERTAINTY, name=f"Standard deviation{f' of {name}' if name else ''}")
    return layer(maps, "sd", **look | options)


def exceedance(
    maps: Any, threshold: float | None = None, *, name: str | None = None, unit: str | None = None, **options: Any
) -> Axes:
    """The probability of a value above `threshold`, by default the first. `options` are those of `layer`."""
    first = next((key for key in _layers(maps) if key.startswith(_EXCEED)), None)
    if first is None:
        raise KrigletError("These maps hold no probabilities. Make them with predict_grid(..., exceed=[threshold]).")
    variable = first if threshold is None else _EXCEED + shortest(threshold)
    title = f"{f'{name} above' if name else 'Above'} {variable.removeprefix(_EXCEED)} {unit or ''}".strip()
    look = _options(title=title, name="Probability", cmap=PROBABILITY, vmin=0, vmax=1)
    return layer(maps, variable, **look | options)


def components(maps: Any, *, axes: Sequence[Axes] | None = None, **options: Any) -> list[Axes]:
    """Trend + residual = prediction, on three axes. `options` are those of `layer`."""
    if TREND not in _layers(maps):
        raise KrigletError("These maps hold no trend. Make them with predict_grid(..., components=True).")
    trend, residual, total = (_cells(maps, variable) for variable in (TREND, RESIDUAL, "prediction"))
    reach = max(np.abs(list(_shared_scale([residual], {}).values())))
    panels = several_axes(axes, 3, _PANEL_SIZE)
    signed = _options(title="+ Residual", cmap=SIGNED, vmin=-reach, vmax=reach, norm=None)
    if np.nan_to_num(np.abs(trend + residual - total)).max() <= 1e-5 * np.nan_to_num(np.abs(total)).max():
        of_parts = of_total = _options(title="= Prediction", **_shared_scale([trend, total], options)) | options
    else:  # the parts add up on the scale of a transform
        of_parts = options | _options(name=f"{options.get('name') or 'Value'}, transformed", unit=None)
        of_total = options | _options(title="→ Prediction")
    layer(maps, TREND, ax=panels[0], **of_parts | _options(title="Trend"))
    layer(maps, RESIDUAL, ax=panels[1], **of_parts | signed)
    layer(maps, "prediction", ax=panels[2], **of_total)
    return _in_a_row(panels)


def side_by_side(
    maps: Mapping[str, Any], variable: str = "prediction", *, axes: Sequence[Axes] | None = None, **options: Any
) -> list[Axes]:
    """Several methods' maps, by name, on one colour scale. `options` are those of `layer`."""
    if is_xarray(maps) or not isinstance(maps, Mapping) or not maps:
        raise KrigletError('side_by_side takes maps by name, as in {"IDW": idw_maps, "Kriging": kriged_maps}.')
    scale = _shared_scale([_cells(each, variable) for each in maps.values()], options)
    panels = several_axes(axes, len(maps), _PANEL_SIZE)
    for ax, (title, each) in zip(panels, maps.items(), strict=True):
        layer(each, variable, ax=ax, title=title, **_options(colour_bar=ax is panels[-1], **scale) | options)
    return _in_a_row(panels)


def _options(**given: Any) -> dict[str, Any]:
    return given


def _in_a_row(panels: list[Axes]) -> list[Axes]:
    """Panels beside the first share its northings, and need not repeat them."""
    first = panels[0].get_subplotspec()
    for ax in panels[1:]:
        place = ax.get_subplotspec()
        if first and place and place.rowspan == first.rowspan and ax.get_ylim() == panels[0].get_ylim():
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
    return panels


def _layers(maps: Any) -> dict[str, Any]:
    if not is_xarray(maps):
        raise KrigletError(f"This plot takes the output of predict_grid, not a {type(maps).__name__}.")
    return layers_of(maps)


def _cells(maps: Any, variable: str | None) -> np.ndarray:
    """The values on (y, x), thinned before they are loaded."""
    layers = _layers(maps)
    if variable is None or not hasattr(maps, "data_vars"):
        variable = next(iter(layers), "")
    if variable not in layers:
        raise KrigletError(f"These maps have no {variable!r}. {nearest_names(variable, layers)}")
    data, dims = layers[variable], spatial_dims(maps)
    data = data.squeeze([dim for dim in data.dims if dim not in dims and data.sizes[dim] == 1])
    if extra := [dim for dim in data.dims if dim not in dims]:
        raise KrigletError(f"A map has two dimensions. Pick one {extra[0]} first, with .isel({extra[0]}=0).")
    steps = {dim: -(-data.sizes[dim] // MOST_PIXELS) for dim in dims}
    thinned = data.isel({dim: slice(step // 2, None, step) for dim, step in steps.items()})
    return np.asarray(thinned.transpose(*dims), float)


def _shared_scale(arrays: list[np.ndarray], options: dict[str, Any]) -> dict[str, Any]:
    """The limits of one colour scale for all `arrays`, unless the caller gave a scale."""
    if "norm" in options:
        return {}
    values = np.concatenate([array[np.isfinite(array)] for array in arrays])
    return {"vmin": values.min(), "vmax": values.max()} if len(values) else {"vmin": 0, "vmax": 1}


def _in_plan(places: Places) -> np.ndarray:
    if places.coords.shape[1] < 2:
        raise KrigletError("A map needs two coordinates, and these samples have one.")
    return places.coords[:, :2]
