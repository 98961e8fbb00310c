"""Score the default fit on simulated fields of 30 to 500 samples.

python benchmarks/accuracy/simulated.py [FIELDS] [SEED]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import kriglet as kg
from kriglet.validation.scores import COLUMNS, judge, score

KINDS = ("plain", "skewed", "zeros", "clustered", "anisotropic", "noise")
TESTED = 200
FIELDS, SEED = 200, 2
CORRELATIONS = (
    lambda h: np.exp(-3 * h),
    lambda h: np.where(h < 1, 1 - 1.5 * h + 0.5 * h**3, 0),
    lambda h: (1 + 4.75 * h) * np.exp(-4.75 * h),
    lambda h: np.exp(-3 * h * h),
    lambda h: 0.5 * np.exp(-15 * h) + 0.5 * np.exp(-1.5 * h),
)


def draw(kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
    """Places, values, and how many of the first are samples. The rest, uniform on the unit square, are for testing."""
    count = round(np.exp(rng.uniform(np.log(30), np.log(500))))
    coords = rng.random((count + TESTED, 2))
    if kind == "clustered":
        centres = rng.random((max(count // 10, 5), 2))
        coords[:count] = centres[rng.integers(len(centres), size=count)] + rng.normal(0, 0.03, (count, 2))
    stretched = coords
    if kind == "anisotropic":
        angle = rng.uniform(0, np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        stretched = coords @ rotation * [0.6, 0.6 / rng.uniform(0.15, 0.5)]
    nugget = 1.0 if kind == "noise" else rng.choice([0.01, 0.1, 0.25, 0.5])
    correlation = CORRELATIONS[rng.integers(len(CORRELATIONS))](cdist(stretched, stretched) / rng.uniform(0.15, 0.9))
    latent = np.linalg.cholesky((1 - nugget) * correlation + nugget * np.eye(len(coords))) @ rng.normal(
        size=len(coords)
    )
    if kind == "skewed":
        return coords, np.exp(rng.uniform(0.5, 1.3) * latent), count
    if kind == "zeros":
        return coords, np.maximum(latent - np.quantile(latent, rng.uniform(0.1, 0.7)), 0) ** 1.5, count
    return coords, 10 + latent, count


def scored(index: int, seed: int) -> dict[str, object]:
    kind = KINDS[index % len(KINDS)]
    coords, values, count = draw(kind, np.random.default_rng([seed, index]))
    model, observed = kg.Kriging().fit(coords[:count], values[:count]), values[count:]
    predictive = model.observed_distribution(model.read_samples(coords[count:], observed))
    scores = score(pd.DataFrame(judge(predictive, observed), columns=COLUMNS))
    return {
        "kind": kind,
        "samples": "30-74" if count < 75 else "75-199" if count < 200 else "200-500",
        "coverage": scores["coverage"],
        "rmse_over_sd": scores["rmse"] / observed.std(),
        "crps_over_sd": scores["crps"] / observed.std(),
        "transformed": model.transform_ is not None,
        "anisotropic": any(structure.ratio < 1 for structure in model.variogram_.structures),
        "pure_nugget": not model.variogram_.structures,
        "failed": not np.isfinite([predictive.prediction, predictive.sd]).all(),
    }


def main(fields: int = FIELDS, seed: int = SEED) -> None:
    warnings.simplefilter("ignore", kg.KrigletWarning)
    table = pd.DataFrame(scored(index, seed) for index in range(fields))
    for column in ("kind", "samples"):
        print(table.groupby(column, sort=False).mean(numeric_only=True).to_string(float_format="{:.3f}".format))
    print(f"{fields} fields: coverage {table['coverage'].mean():.1%}; {table['failed'].sum()} failed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
