"""Map a year's background nitrogen dioxide from the UK's monitoring network (AURN)."""

import argparse
from pathlib import Path

import geopandas as gpd

import kriglet as kg

UK_AIR = "https://uk-air.defra.gov.uk/openair/R_data/"
METADATA = "AURN_metadata.RData"
NATIONAL_GRID = 27700
LEAST_CAPTURE = 0.75  # a mean of less of the year is biased by the seasons that it misses


def fetch(name: str, folder: Path | None, base_url: str) -> Path:
    """The file in `folder`, downloaded first if it is not there. Without a folder, the user's cache serves."""
    if folder is not None and (folder / name).is_file():
        return folder / name
    import pooch

    # No hash is known, since the files are revised as readings are ratified.
    return Path(pooch.retrieve(f"{base_url.rstrip('/')}/{name}", None, name, folder or pooch.os_cache("kriglet")))


def background_stations(year: int, folder: Path | None = None, base_url: str = UK_AIR) -> gpd.GeoDataFrame:
    """The annual means of the stations away from roads and industry, which alone describe their surroundings."""
    annual = kg.read_table(fetch(f"summary_annual_AURN_{year}.rds", folder, base_url))
    annual = annual[["code", "site", "NO2.mean", "NO2.capture"]].set_axis(["site_id", "site", "no2", "capture"], axis=1)
    sites = kg.read_points(fetch(METADATA, folder, base_url))
    sites = sites.loc[sites["parameter"] == "NO2", ["site_id", "location_type", "geometry"]].drop_duplicates("site_id")
    annual = annual.dropna(subset="no2")
    if unplaced := sorted(set(annual["site_id"]) - set(sites["site_id"])):
        print(f"Left out, since the metadata lack them: {', '.join(unplaced)}")
    stations = sites.merge(annual, on="site_id").set_index("site_id")
    wanted = stations["location_type"].str.endswith("Background") & (stations["capture"] >= LEAST_CAPTURE)
    return stations[wanted].to_crs(NATIONAL_GRID)


def run(stations, out: Path, boundary=None, covariate=None, trend="sqrt(covariate)", resolution=2000):
    """Compare the methods, and map with the one chosen. Returns the comparison and the maps."""
    models, rasters = {"ordinary kriging": kg.Kriging()}, None
    if covariate is not None:
        rasters = {"covariate": covariate}
        stations = kg.extract(stations, rasters)
        models |= {"trend": kg.Trend(trend), "trend with kriging": kg.Kriging(trend=trend)}
    if boundary is None:
        grid = kg.Grid.from_bounds(stations.total_bounds, resolution, NATIONAL_GRID)
    else:
        grid = kg.Grid.from_boundary(boundary, resolution, NATIONAL_GRID)

    ranking = kg.compare(models, stations, "no2", area=grid, candidates=list(models))
    model = models[ranking.choice].fit(stations, "no2")
    maps = model.predict_grid(grid, rasters, exceed=[10])  # µg/m³, the WHO's annual guideline

    print(ranking, model.summary(), sep="\n\n")
    out.mkdir(parents=True, exist_ok=True)
    kg.write_raster(maps, out / "no2.tif")
    ranking.table.to_csv(out / "scores.csv")
    stations.to_file(out / "stations.gpkg")
    return ranking, maps


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the results")
    parser.add_argument("--year", type=int, default=2024)
    parser.add_argument("--folder", type=Path, help="where Defra's two files are, or are to be kept")
    parser.add_argument("--base-url", default=UK_AIR, help="where to fetch a file that is not there")
    parser.add_argument("--boundary", type=Path, help="polygons outside which nothing is mapped")
    parser.add_argument("--covariate", type=Path, help="a raster, such as population density")
    parser.add_argument("--trend", default="sqrt(covariate)")
    parser.add_argument("--resolution", type=float, default=2000, help="the cell size in metres")
    given = parser.parse_args(arguments)
    stations = background_stations(given.year, given.folder, given.base_url)
    return run(stations, given.out, given.boundary, given.covariate, given.trend, given.resolution)


if __name__ == "__main__":
    main()
