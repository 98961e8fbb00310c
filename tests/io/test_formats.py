import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
import shapely

from kriglet.errors import KrigletError
from kriglet.io.points import read_points
from kriglet.io.vectors import read_vector

pytestmark = pytest.mark.filterwarnings("ignore::kriglet.errors.KrigletWarning")

TABLE = pd.DataFrame({"x": [1.0, 4.0], "y": [2.0, 5.0], "zinc": [3.5, 6.0]})
POINTS = gpd.GeoDataFrame(TABLE[["zinc"]], geometry=gpd.points_from_xy(TABLE.x, TABLE.y, [7, 8]), crs=28992)


def assert_is_the_table(samples):
    assert samples.get_coordinates().to_numpy().tolist() == [[1, 2], [4, 5]]
    assert samples["zinc"].tolist() == [3.5, 6]
    assert not samples.has_z.any()


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".parquet"])
def test_vector_formats(tmp_path, suffix):
    path = tmp_path / f"samples{suffix}"
    POINTS.to_parquet(path) if suffix == ".parquet" else POINTS.to_file(path)
    samples = read_points(path, "zinc", crs=28992)
    assert_is_the_table(samples)
    assert read_points(path).crs == "EPSG:28992"
    assert read_points(path, z="z").geometry.z.tolist() == [7, 8]
    with pytest.raises(KrigletError, match=r"EPSG:28992.*EPSG:27700"):
        read_points(path, crs=27700)


def test_a_zipped_folder_with_a_shapefile(tmp_path):
    POINTS.to_file(tmp_path / "samples.shp")
    with zipfile.ZipFile(tmp_path / "survey.zip", "w") as archive:
        for part in tmp_path.glob("samples.*"):
            archive.write(part, f"survey/{part.name}")
    assert_is_the_table(read_points(tmp_path / "survey.zip", "zinc"))


def test_geojson_that_names_no_crs_can_be_given_one(tmp_path):
    path = tmp_path / "samples.geojson"
    path.write_text(gpd.GeoSeries([shapely.Point(181072, 333611)]).to_json())
    assert read_points(path, crs=28992).crs == "EPSG:28992"
    with pytest.raises(KrigletError, match="CRS may be wrong"):
        read_points(path)


def test_layers_and_shapes(tmp_path):
    path = tmp_path / "survey.gpkg"
    shapes = [shapely.MultiPoint([(1, 2)]), None, shapely.MultiPoint([(4, 5)])]
    gpd.GeoDataFrame({"zinc": [3.5, 9, 6]}, geometry=shapes, crs=28992).to_file(path, layer="samples")
    POINTS.buffer(1).to_file(path, layer="fields")
    assert_is_the_table(read_points(path, "zinc", layer="Samples"))
    with pytest.raises(KrigletError, match="2 layers: 'samples', 'fields'"):
        read_vector(path)
    with pytest.raises(KrigletError, match=r"Polygon, in 2 rows \(1, 2\)"):
        read_points(path, layer="fields")


def test_read_vector_takes_objects_and_refuses_what_has_no_geometry(tmp_path):
    square = shapely.box(0, 0, 1, 1)
    assert [read_vector(source).area.item() for source in (square, [square], gpd.GeoSeries([square]))] == [1, 1, 1]
    TABLE.to_csv(tmp_path / "table.csv")
    (tmp_path / "broken.gpkg").write_text("not a database")
    for name, message in [("table.csv", "without geometry"), ("broken.gpkg", "cannot be read"), ("a.shp", "no file")]:
        with pytest.raises(KrigletError, match=message):
            read_vector(tmp_path / name)


def test_plain_parquet_and_wkt(tmp_path):
    TABLE.astype("float32").to_parquet(tmp_path / "samples.parquet")
    POINTS.to_csv(tmp_path / "samples.csv", index=False)
    for name in ("samples.parquet", "samples.csv"):
        samples = read_points(tmp_path / name, "zinc")
        assert_is_the_table(samples)
        assert samples["zinc"].dtype == np.float64


def test_a_workbook_with_titles_units_and_numbers_as_text(tmp_path):
    rows = [[], ["Survey"], [None, "X", "Y", "Zinc"], [None, "m", "m", "ppm"], [None, 1, 2, "3,5"], [], [None, 4, 5, 6]]
    samples = read_points(write_workbook(tmp_path / "book.xlsx", notes=[["Read me"]], data=rows), "zinc")
    assert_is_the_table(samples)
    assert (samples.index.tolist(), samples.attrs["kriglet"]["sheet"]) == ([5, 7], "data")


def test_two_likely_sheets_need_a_choice(tmp_path):
    header = ["x", "y", 2024]
    path = write_workbook(tmp_path / "book.xlsx", spring=[header, [1, 2, 3]], autumn=[header, [1, 2, 4]])
    with pytest.raises(KrigletError, match=r"'spring', 'autumn'.*--sheet"):
        read_points(path, "2024")
    assert read_points(path, "2024", sheet="Autumn")["2024"].item() == 4


def test_opendocument(tmp_path):
    def row(cells):
        kinds = [
            f'"string"><text:p>{c}</text:p' if isinstance(c, str) else f'"float" office:value="{c}"' for c in cells
        ]
        return "".join(f"<table:table-cell office:value-type={kind}></table:table-cell>" for kind in kinds)

    rows = "".join(f"<table:table-row>{row(cells)}</table:table-row>" for cells in [list(TABLE), *TABLE.to_numpy()])
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert_is_the_table(read_points(tmp_path / "book.ods", "zinc"))


def test_r_objects_are_chosen_by_layer(tmp_path):
    path = tmp_path / "survey.RData"
    rdata.write_rda(path, {"first": TABLE * 2, "second": TABLE, "note": "text"})
    assert_is_the_table(read_points(path, "zinc", layer="second"))
    with pytest.raises(KrigletError, match="'first', 'second'"):
        read_points(path)


@pytest.mark.parametrize("layer", ["as_sf", "as_sp"])
def test_r_spatial_objects(layer):
    samples = read_points(Path(__file__).parent / "data" / "points.RData", "zinc", layer=layer)
    assert_is_the_table(samples)
    assert samples.crs.to_epsg() == 28992
    assert samples[["soil", "count"]].isna().to_numpy().tolist() == [[False, True], [True, False]]
