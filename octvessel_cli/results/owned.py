"""Folders such as ``segment``'s. Each lists its files, and so can be safely replaced."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from octvessel_cli.errors import UsageError
from octvessel_cli.results import layout
from octvessel_cli.results.staging import require_room_for, staged_folder
from octvessel_cli.version import __version__
from octvessel_cli.wording import RESEARCH_ONLY

_LEFT_BY_FILE_MANAGERS = {".DS_Store", "Thumbs.db", "desktop.ini"}
_FILE_SUFFIXES = {".dcm", ".img", ".png", ".tif", ".tiff", ".jpg", ".json", ".npz", ".csv", ".md", ".html"}


@dataclass(frozen=True)
class OwnedFolder:
    """The folders that one command writes."""

    command: str
    document: str
    """The name of the JSON file that lists the others."""

    def check(self, out: Path, *, overwrite: bool = False) -> None:
        """Raise `UsageError` unless `out` is new, empty, or this command's own and to be replaced."""
        if out.is_file() or (out.suffix.lower() in _FILE_SUFFIXES and not out.is_dir()):
            raise UsageError(f"--out takes a folder, not a file such as {out}.")
        if Path.cwd().is_relative_to(out.resolve()) or os.path.ismount(out.resolve()):
            raise UsageError(
                f"--out takes a folder of its own. Name a new one, such as {out / self.command}."
            )
        require_room_for(out)
        if not out.exists() or all(entry.name in _LEFT_BY_FILE_MANAGERS for entry in out.iterdir()):
            return
        known = self._listed(out)
        if not overwrite:
            raise UsageError(
                f"{out} holds a result. Give --overwrite to replace it, or choose another --out."
            )
        for entry in sorted(out.iterdir()):
            if entry.is_dir() or entry.name not in {*known, self.document, *_LEFT_BY_FILE_MANAGERS}:
                raise UsageError(
                    f"{entry} is no part of the earlier result, and --overwrite would delete it. "
                    "Move it away, or choose another --out."
                )

    @contextmanager
    def writing(self, out: Path, document: dict[str, Any], *, overwrite: bool = False) -> Iterator[Path]:
        """Give a folder to fill. It becomes `out`, with `document` completed, if the block ends well."""
        self.check(out, overwrite=overwrite)
        with staged_folder(out) as folder:
            yield folder
            document |= {
                "format": layout.FORMAT,
                "command": self.command,
                "notice": RESEARCH_ONLY,
                "versions": {"octvessel": __version__},
                "files": sorted(path.name for path in folder.iterdir()),
            }
            text = json.dumps(document, indent=2, allow_nan=False)
            (folder / self.document).write_text(text + "\n", encoding="utf-8")
            self.check(out, overwrite=overwrite)

    def _listed(self, out: Path) -> set[str]:
        try:
            earlier = json.loads((out / self.document).read_bytes())
            if earlier["command"] == self.command:
                return set(earlier["files"])
        except (OSError, KeyError, TypeError, ValueError):
            pass
        raise UsageError(
            f"{out} is not empty, and is not an earlier result of `octvessel {self.command}`. "
            f"Even --overwrite leaves it alone: name a new folder, such as --out {out / self.command}."
        )
