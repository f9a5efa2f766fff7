import pytest

from octvessel_cli.readers.find import read_scan
from octvessel_cli.readers.options import ReadOptions
from tests.readers.builders import retina, save


@pytest.fixture
def cube():
    return retina()


@pytest.fixture
def read(tmp_path):
    """Save a dataset, and read it as a scan with these options."""
    return lambda dataset, **options: read_scan(save(dataset, tmp_path / "scan.dcm"), ReadOptions(**options))
