import json

import pytest
import typer
from typer.testing import CliRunner

from octvessel_cli.commands.inspect import inspect
from tests.readers.builders import DISC_NAME, blank, opt, save


@pytest.fixture
def run():
    app = typer.Typer()
    app.command()(inspect)
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_it_says_what_is_used_and_why_the_rest_is_not(run, tmp_path, cube):
    save(opt(cube), tmp_path / "[red]scan.dcm")
    blank(tmp_path / DISC_NAME, 3)
    blank(tmp_path / "photo.jpg", 3)
    result = run(tmp_path)
    assert result.exit_code == 0
    for words in (
        "use      [red]scan.dcm",
        "right eye",
        "refused  P0001",
        "40,960,000",
        "skip     photo.jpg",
    ):
        assert words in result.stdout
    assert "secret" not in result.stdout.lower()


def test_json_with_options_and_decoding(run, tmp_path, cube):
    path = save(opt(cube[:, ::-1], ImageLaterality=""), tmp_path / "scan.dcm")
    result = run(path, "--json", "--decode", "--eye", "os", "--size-mm", "6 x 4,5 x 1.2")
    (scan,) = json.loads(result.stdout)["scans"]
    assert (scan["eye"], scan["shape"], scan["size_mm"]) == ("L", [12, 96, 41], [6, 4.5, 1.2])
    assert "turned over" in scan["notes"][-1]


def test_no_usable_scan_is_exit_3(run, tmp_path):
    result = run(blank(tmp_path / DISC_NAME, 0), "--json")
    assert result.exit_code == 3
    assert json.loads(result.stdout)["skipped"][0]["refused"]
