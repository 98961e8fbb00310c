"""Writes the files of format version 1, and what they predict.

Every later release must read them, so they are never replaced: this adds only those that are missing.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import kriglet as kg
from kriglet.estimators.indicator import IndicatorKriging
from kriglet.models.transforms import BoxCox

FOLDER = Path(__file__).parent


def sites(count, seed):
    rng = np.random.default_rng(seed)
    x, y, height = rng.uniform(0, 1, (3, count))
    level = np.sin(4 * x) + np.cos(5 * y) + height + rng.normal(0, 0.15, (2, count))
    columns = {"x": 5 + x, "y": 52 + y, "height": height, "soil": rng.choice(["clay", "sand"], count)}
    table = pd.DataFrame(columns | {"zinc": np.exp(level[0]), "lead": 30 + 8 * level[1], "error": 0.1 * height})
    return table.round(4).rename(index=lambda row: f"site {row}")


SAMPLES, TARGETS = sites(60, 0), sites(4, 1).drop(columns=["zinc", "error"])
GIVEN = (
    kg.Nugget(0.02) + kg.MeasurementError(0.01) + kg.Matern(psill=1, range=0.7, smoothness=0.8, azimuth=30, ratio=0.6)
)
MODELS = {
    "kriging": kg.Kriging(trend="sqrt(height) + soil", crs=4326),
    "kriging-given": kg.Kriging(GIVEN, degree=1, transform=BoxCox(0.2), neighbourhood=kg.Neighbourhood(12, sectors=4)),
    "kriging-errors": kg.Kriging(kg.VariogramFit("spherical", nugget=0.1), mean=0, transform="normal-score"),
    "idw": kg.IDW("auto", kg.Neighbourhood(8, radius=0.5)),
    "trend": kg.Trend("poly(height, 2) + soil + x"),
    "forest": kg.RegressionKriging(RandomForestRegressor(4, max_depth=4), ["height", "soil"]),
    "linear": kg.RegressionKriging(LinearRegression(), ["height", "soil"], kg.Kriging("cubic", transform="log")),
    "indicator": IndicatorKriging(2, "spherical"),
    "cokriging": kg.CoKriging({"lead": sites(40, 2), "height": None}, collocated=True),
}

if __name__ == "__main__":
    for name, model in MODELS.items():
        if not (FOLDER / f"{name}.kriglet").exists():
            model.fit(SAMPLES, "zinc", "error" if name == "kriging-errors" else None).save(FOLDER / f"{name}.kriglet")
            record = {"targets": TARGETS.to_dict("list"), "answers": model.predict_points(TARGETS).to_dict("list")}
            (FOLDER / f"{name}.json").write_text(json.dumps(record | {"notices": model.notices_}) + "\n")
