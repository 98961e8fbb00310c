"""The estimators' methods for averages over areas and for realisations."""

from kriglet.errors import KrigletError
from kriglet.estimators.mapping import MapJob


class Decisions:
    """A mixin of `SpatialEstimator`."""

    def _block_job(self, job: MapJob) -> MapJob:
        """The same map, of each cell's mean instead of its centre."""
        raise KrigletError(f"{type(self).__name__} cannot predict the means of cells.")
