import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real scans and training photos."""
    folder = os.environ.get("OCTVESSEL_DATA")
    if not folder:
        pytest.skip("set OCTVESSEL_DATA to the folder of real scans (docs/development.md)")
    return Path(folder)
