"""``octvessel demo``."""

from pathlib import Path
from typing import Annotated

import typer

from octvessel_cli.commands.console import progress


def demo(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="Where the scan, its photo and the result go.")
    ] = Path("octvessel-demo"),
) -> None:
    """Simulate a swollen optic disc and its photo, analyse them, and say which report to open.

    It needs no data and no network. A second run replaces only what the first one wrote.

    Examples:
      octvessel demo
      octvessel demo --out trial
    """
    from octvessel_cli.commands.job import Job, run_job
    from octvessel_cli.lab.demo import PHOTO, RESULT, SCAN, write_demo_inputs

    with progress() as stage:
        stage("simulate a swollen disc")
        write_demo_inputs(out)
    raise typer.Exit(run_job(Job(out / SCAN, out / RESULT, overwrite=True, photos=(out / PHOTO,))))
