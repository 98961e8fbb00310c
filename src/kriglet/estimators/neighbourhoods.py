"""The `neighbourhood` parameter that kriging and IDW share."""

from dataclasses import replace

import numpy as np

from kriglet.errors import KrigletError, counted
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.spatial.places import Places


def choose_neighbourhood(
    given: object, places: Places, affordable: int, automatic: Neighbourhood
) -> Neighbourhood | None:
    """What `given` means for samples at `places`, where "auto" uses all of them up to `affordable`."""
    if isinstance(given, str) and given == "auto":
        given = None if len(places) <= affordable else automatic
    if isinstance(given, Neighbourhood) and given.layered is None and given.can_be_layered:
        return replace(given, layered=True) if places.coords.shape[1] == 3 else given
    if given is None or isinstance(given, Neighbourhood):
        return given
    raise KrigletError(f'neighbourhood is "auto", None (all samples) or Neighbourhood(max_points=...), not {given!r}.')


def lacking_neighbours(neighbourhood: Neighbourhood | None, mean: np.ndarray) -> dict[str, np.ndarray]:
    """The targets left without an answer, under their reason."""
    if neighbourhood is None or not (empty := np.isnan(mean)).any():
        return {}
    few = "no sample lies" if neighbourhood.min_points == 1 else f"fewer than {neighbourhood.min_points} samples lie"
    where = f"within the radius of {neighbourhood.radius:g}" if neighbourhood.radius else "in the neighbourhood"
    return {f"{few} {where}": empty}


def describe_neighbourhood(neighbourhood: Neighbourhood | None) -> str:
    if neighbourhood is None:
        return "Neighbourhood: all samples"
    parts = [f"the nearest {counted(neighbourhood.max_points, 'location')}" if neighbourhood.max_points else "all"]
    parts += [f"within {neighbourhood.radius:g}"] if neighbourhood.radius else []
    parts += [f"in {neighbourhood.sectors} sectors"] if neighbourhood.sectors > 1 else []
    parts += ["at three scales"] if neighbourhood.multiscale else []
    parts += [f"(at least {neighbourhood.min_points})"] if neighbourhood.min_points > 1 else []
    return f"Neighbourhood: {' '.join(parts)}"
