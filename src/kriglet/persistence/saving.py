"""Writing a fitted model to a file."""

import os

from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.persistence.archive import write_archive
from kriglet.persistence.estimators import store_estimator
from kriglet.persistence.samples import store_samples


def save(model: SpatialEstimator, path: str | os.PathLike) -> None:
    """Write `model`, with the samples that it used, for `load` to read. The file appears whole or not at all."""
    if not isinstance(path, str | os.PathLike):
        raise KrigletError(f"Expected the path of a file, but got {type(path).__name__}.")
    model.require_fit()
    if getattr(model, "settings_", None) not in (None, model.settings()):
        raise KrigletError("The model's parameters have changed since it was fitted. Fit it again, then save it.")
    stored = {
        "estimator": store_estimator(model),
        "samples": store_samples(model.samples_),
        "distances": {"centre": list(model.frame_.centre), "chords": model.frame_.chords},
        "input_columns": getattr(model, "n_features_in_", None),
        "notices": model.notices_,
    }
    write_archive(stored, path)
