"""The options of every command that reads a scan."""

from pathlib import Path
from typing import Annotated

import typer

from octvessel_cli.readers.options import DateOrder, ReadOptions, parse_eye, parse_size_mm

_PANEL = "Reading"

SizeMm = Annotated[
    str | None,
    typer.Option(
        "--size-mm",
        metavar="WxHxD",
        help="The scan's size along a B-scan, across the B-scans and in depth, such as 6x6x2. "
        "For a file with no believable scale.",
        rich_help_panel=_PANEL,
    ),
]
EyeOption = Annotated[
    str | None,
    typer.Option(
        "--eye",
        metavar="R|L",
        help="The eye (R, OD, L or OS), where the file does not say.",
        rich_help_panel=_PANEL,
    ),
]
DateOrderOption = Annotated[
    DateOrder | None,
    typer.Option(
        "--date-order",
        case_sensitive=False,
        help="Whether 3-4-2020 in a Cirrus file name has the month first or the day first.",
        rich_help_panel=_PANEL,
    ),
]
FlipVertical = Annotated[
    bool,
    typer.Option(
        "--flip-vertical",
        help="Swap superior and inferior, if the en-face image comes out upside down.",
        rich_help_panel=_PANEL,
    ),
]
ProfileOption = Annotated[
    Path | None,
    typer.Option(
        "--profile",
        metavar="FILE.toml",
        help="Your own device profile; its keys replace the shipped ones.",
        rich_help_panel=_PANEL,
    ),
]


def read_options(
    size_mm: str | None = None,
    eye: str | None = None,
    date_order: DateOrder | None = None,
    flip_vertical: bool = False,
    profile: Path | None = None,
) -> ReadOptions:
    """Turn the options as typed into `ReadOptions`, or raise `UsageError`."""
    return ReadOptions(
        size_mm=None if size_mm is None else parse_size_mm(size_mm),
        eye=None if eye is None else parse_eye(eye),
        date_order=date_order,
        flip_vertical=flip_vertical,
        profile=profile,
    )
