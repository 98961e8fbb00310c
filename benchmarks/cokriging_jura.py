"""Cadmium in the Swiss Jura: 259 training sites, and 100 test sites at which nickel and zinc may be known.

Run `Rscript benchmarks/accuracy/export.R` first, to export the data from R's gstat package.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import kriglet as kg

DATA = Path(__file__).parent / "accuracy" / "data"


def jura() -> pd.DataFrame:
    tables = {metal: pd.read_csv(DATA / f"jura_{metal.lower()}.csv") for metal in ("Cd", "Ni", "Zn")}
    return tables["Cd"][["x", "y", "fold"]].assign(**{metal: table["value"] for metal, table in tables.items()})


def main() -> None:
    warnings.simplefilter("ignore", kg.KrigletWarning)
    sites = jura()
    train, test = sites[sites["fold"] == 0], sites[sites["fold"] == 1]  # jura.pred and jura.val
    unlabelled = test.drop(columns="Cd")
    runs = {
        "ordinary kriging": (kg.Kriging(transform=None), train),
        "kriging, all defaults": (kg.Kriging(), train),
        "cokriging, Ni and Zn at the training sites only": (kg.CoKriging(["Ni", "Zn"]), train),
        "cokriging, each test site's own Ni and Zn": (kg.CoKriging(["Ni", "Zn"], collocated=True), train),
        "cokriging, Ni and Zn of all test sites": (kg.CoKriging(["Ni", "Zn"]), pd.concat([train, unlabelled])),
    }
    print(f"{'':50}{'MAE':>7}{'RMSE':>7}{'in 95%':>8}")
    for name, (model, samples) in runs.items():
        table = model.fit(samples, "Cd").predict_points(unlabelled, quantiles=[0.025, 0.975])
        errors, covered = table["prediction"] - test["Cd"], test["Cd"].between(table["q0.025"], table["q0.975"])
        print(f"{name:50}{errors.abs().mean():7.3f}{np.sqrt((errors**2).mean()):7.3f}{covered.mean():8.0%}")


if __name__ == "__main__":
    main()
