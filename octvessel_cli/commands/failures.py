"""From exceptions to a sentence on standard error and an exit code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from octvessel_cli.commands.console import note
from octvessel_cli.errors import OctvesselError

INTERRUPTED = 130


def explain(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit code."""
    if isinstance(error, OctvesselError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        return f"Could not finish: {error.strerror or error}{where}.", 1
    if isinstance(error, MemoryError):
        return "Could not finish: out of memory. Close other programs, and try again.", 1
    return (
        f"Could not finish, because of a bug in octvessel: {type(error).__name__}: {error}. "
        "Set OCTVESSEL_DEBUG=1 for a traceback to report.",
        1,
    )


def report(error: Exception) -> int:
    """Tell the user, and return the exit code."""
    if os.environ.get("OCTVESSEL_DEBUG") or isinstance(error, BrokenPipeError):  # Typer ends that quietly
        raise error
    message, code = explain(error)
    note(f"Error: {message}")
    return code


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Around every command, so that none ends in a traceback."""
    try:
        yield
    except (typer.Exit, typer.Abort, typer.BadParameter):
        raise
    except KeyboardInterrupt:
        note("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:
        raise typer.Exit(report(error)) from None
