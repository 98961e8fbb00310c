"""Organic matter in the Meuse flood plain, with the distance to the river as a trend."""

import argparse
from pathlib import Path

import kriglet as kg

MEUSE = Path(__file__).parent / "meuse"
TREND = "sqrt(dist)"  # not the logarithm, since cells on the bank have a distance of zero


def run(out: Path):
    """Test the trend alone, then krige with it. Returns both models, the comparison and the maps."""
    samples = kg.read_points(MEUSE / "samples.csv", value="om", crs=28992)
    rasters = {"dist": MEUSE / "dist.tif"}

    # Moran's I in this summary says whether the trend leaves anything to krige.
    trend = kg.Trend(TREND).fit(samples, "om")
    model = kg.Kriging("spherical", trend=TREND).fit(samples, "om")
    ranking = kg.compare({"ordinary kriging": kg.Kriging("spherical"), "external drift": model}, samples, "om", cv=10)
    maps = model.predict_grid(kg.Grid.from_boundary(MEUSE / "outline.geojson", 40), rasters, components=True)

    print(trend.summary(), model.summary(), ranking, sep="\n\n")
    out.mkdir(parents=True, exist_ok=True)
    kg.write_raster(maps, out / "om.tif")
    ranking.table.to_csv(out / "scores.csv")
    return trend, model, ranking, maps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the results")
    run(parser.parse_args().out)
