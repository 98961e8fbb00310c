"""Reading a saved model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kriglet.errors import KrigletError, collect_notices, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.io.files import existing_file, unreadable_as
from kriglet.models.checks import number
from kriglet.persistence.archive import read_archive
from kriglet.persistence.estimators import Context, restore_estimator
from kriglet.persistence.samples import restore_samples
from kriglet.spatial.frame import Frame

_KIND = "a saved model"


def load(path: str | os.PathLike, trusted: Sequence[str] = ()) -> SpatialEstimator:
    """The fitted model that `model.save(path)` wrote. Nothing is fitted again, and no code from the file is run.

    `trusted` names further types that a regressor may be made of. A refusal lists those that a file needs.
    """
    path, trusted = existing_file(path), [trusted] if isinstance(trusted, str) else trusted
    if not isinstance(trusted, list | tuple | set) or not all(isinstance(name, str) for name in trusted):
        raise KrigletError(f"trusted must be a list of the names of types, not {trusted!r:.60}.")
    with unreadable_as(path, _KIND), collect_notices() as notices:
        try:
            model = _restore(read_archive(path), list(trusted))
        except KrigletError as error:
            raise KrigletError(f"{path.name} cannot be read as {_KIND}: {error}") from error
        except KeyError as error:
            raise KrigletError(f"{path.name} cannot be read as {_KIND}: it is damaged, and lacks {error}.") from error
    for notice in notices:
        if notice not in model.notices_:
            notify(notice)
    return model


def _restore(stored: dict[str, Any], trusted: list[str]) -> SpatialEstimator:
    samples, distances = restore_samples(stored["samples"]), stored["distances"]
    frame = Frame.fit(samples.places.coords, samples.places.crs)
    if frame.geographic:  # as then, whatever this release would choose
        longitude, latitude = (number("The centre", angle) for angle in distances["centre"])
        frame = replace(frame, centre=(longitude, latitude), chords=bool(distances["chords"]))
    model = restore_estimator(stored["estimator"], Context(samples, frame, trusted))
    model.notices_ = [str(notice) for notice in stored["notices"]]
    if stored["input_columns"] is not None:
        model.n_features_in_ = int(stored["input_columns"])
    model.settings_ = model.settings()
    return model
