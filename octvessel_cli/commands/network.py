"""The options of every command that talks to a node or looks at the spool."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from octvessel_cli.errors import UsageError

if TYPE_CHECKING:
    from octvessel_cli.pacs.settings import Config
    from octvessel_cli.pacs.spool import Spool

NODE_HELP = "AET@HOST:PORT, a DICOMweb URL, or a name from the settings."

NodeArgument = Annotated[str, typer.Argument(metavar="NODE", help=NODE_HELP)]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE.toml", envvar="OCTVESSEL_CONFIG", help="The settings file."),
]
AeTitleOption = Annotated[
    str | None,
    typer.Option("--ae-title", "--aet", metavar="AET", help="Our own AE title. By default, OCTVESSEL."),
]
SendToOption = Annotated[
    list[str] | None,
    typer.Option("--send-to", metavar="NODE", help=f"Where results go: {NODE_HELP} Repeat it for several."),
]
SpoolOption = Annotated[
    Path | None,
    typer.Option(
        "--spool",
        metavar="DIR",
        envvar="OCTVESSEL_SPOOL",
        help="The listener's own folder, for scans, results and jobs.",
    ),
]


def settings(config: Path | None, ae_title: str | None = None) -> "Config":
    from octvessel_cli.pacs.settings import load_config

    return load_config(config, {"ae_title": ("--ae-title", ae_title)})


def open_spool(spool: Path | None, config: Path | None) -> "Spool":
    from octvessel_cli.pacs.spool import Spool

    folder = spool or settings(config).listen.spool
    if folder is None:
        raise UsageError("Name the listener's folder: --spool DIR, or --config with listen.spool in it.")
    return Spool(folder)
