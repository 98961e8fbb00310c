"""Score the default fit beside automap's on real data.

python benchmarks/accuracy/real.py [named] [development] [holdout]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sets import DataSet, Split, load_sets

import kriglet as kg
from kriglet.core.distribution import Predictive
from kriglet.validation.scores import COLUMNS, judge, score


def judged(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """kriglet's and automap's rows for the test samples that automap answers."""
    model = kg.Kriging(coords=("x", "y")).fit(split.train, "value")
    ours = model.observed_distribution(model.read_samples(split.test, "value"))
    theirs = Predictive(split.automap_prediction, np.maximum(split.automap_variance, 0))
    answered, observed = np.isfinite(theirs.mean + theirs.variance), split.test["value"].to_numpy()
    return judge(ours, observed)[answered], judge(theirs, observed)[answered]


def compared(data: DataSet) -> dict[str, object]:
    ours, theirs = (
        score(pd.DataFrame(np.vstack(rows), columns=COLUMNS)) for rows in zip(*map(judged, data.splits), strict=True)
    )
    return {
        "group": data.group,
        "set": data.name,
        "rmse": ours["rmse"],
        "crps": ours["crps"],
        "rmse_ratio": ours["rmse"] / theirs["rmse"],
        "crps_ratio": ours["crps"] / theirs["crps"],
        "coverage": ours["coverage"],
        "automap_coverage": theirs["coverage"],
    }


def main(groups: list[str]) -> None:
    warnings.simplefilter("ignore", kg.KrigletWarning)
    table = pd.DataFrame(map(compared, load_sets(*groups)))
    for group, rows in table.groupby("group", sort=False):
        print(rows.drop(columns="group").to_string(index=False, float_format="{:.4g}".format))
        rmse, crps = np.exp(np.log(rows[["rmse_ratio", "crps_ratio"]]).mean())
        print(
            f"{group}: RMSE {rmse:.3f} and CRPS {crps:.3f} of automap's; worst RMSE {rows['rmse_ratio'].max():.3f}; "
            f"coverage {rows['coverage'].mean():.1%} (automap {rows['automap_coverage'].mean():.1%})\n"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
