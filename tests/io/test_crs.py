from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio

from kriglet.errors import KrigletError
from kriglet.io.crs import check_degrees, parse_crs, reproject


def test_spellings_of_a_crs():
    spellings = [np.int64(28992), " 28992 ", parse_crs(28992).to_wkt(), rasterio.CRS.from_epsg(28992)]
    assert [parse_crs(spelling).to_epsg() for spelling in spellings] == [28992] * 4
    assert parse_crs(rasterio.CRS()) is None
    with pytest.raises(KrigletError, match="'Dutch' is not a known"):
        parse_crs("Dutch")


def test_degrees_out_of_range_name_their_rows():
    with pytest.raises(KrigletError, match=r"1 row \(2\).*swapped"):
        check_degrees([-179, 359, 30], [90, -90, 120], parse_crs(4326))


def test_reprojection_takes_longitude_first_on_any_thread():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: reproject([3], [0], parse_crs(4326), parse_crs(32631)), range(6)))
    np.testing.assert_allclose(results, [[[500_000], [0]]] * 6, atol=1e-6)
    np.testing.assert_array_equal(reproject([3], [0], None, parse_crs(32631)), [[3], [0]])
