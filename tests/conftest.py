from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

# Seeded and without deadlines: the first call of a kernel compiles it.
settings.register_profile(
    "kriglet", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("kriglet")


@pytest.fixture(scope="session")
def shared_data():
    """Real data sets whose licences keep them out of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets in ../shared/data are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def meuse_folder():
    return ROOT / "examples" / "meuse"
