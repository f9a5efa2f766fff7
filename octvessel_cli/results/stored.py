"""A result folder, opened again."""

import datetime
import json
import zipfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from octvessel_cli.errors import InputError
from octvessel_cli.measures.model import Status
from octvessel_cli.results import layout
from octvessel_cli.scan import Eye, Spacing

_PARTS = {"versions": dict, "scan": dict, "quality": dict, "measurements": dict, "files": list}


@dataclass(frozen=True, eq=False)
class StoredResult:
    folder: Path
    document: dict[str, Any]
    """The content of ``result.json``."""
    status: Status
    spacing: Spacing
    eye: Eye | None
    date: datetime.date | None

    @property
    def enface_shape(self) -> tuple[int, int]:
        bscans, _, ascans = self.document["scan"]["shape"]
        return bscans, ascans

    def dicom_paths(self) -> list[Path]:
        """The current objects, in the order to send them: first the summary and what is referred to."""
        first = (layout.OPT, layout.SUMMARY, layout.ENFACE_IMAGE, layout.SEGMENTATION)
        names = [
            name for name in self.document["files"] if PurePosixPath(name).parent.as_posix() == layout.DICOM
        ]
        names.sort(key=lambda name: first.index(name) if name in first else len(first))
        return [self.folder / name for name in names]

    def arrays(self) -> dict[str, np.ndarray]:
        """Read ``arrays.npz``, or raise `InputError`."""
        path = self.folder / layout.ARRAYS
        try:
            with path.open("rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is missing or damaged. Run the scan again.") from error


def open_result(folder: str | PathLike[str]) -> StoredResult:
    """Open what `write_result` wrote, or raise `InputError`."""
    path = Path(folder) / layout.DOCUMENT
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no {layout.DOCUMENT}.")
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != layout.FORMAT:
            raise InputError(
                f"{path} has format {document['format']!r}, and this version of octvessel reads only format "
                f"{layout.FORMAT}. Use the version that wrote it, or run the scan again."
            )
        if not all(isinstance(document[name], kind) for name, kind in _PARTS.items()):
            raise ValueError("a part is of the wrong type")
        scan = document["scan"]
        return StoredResult(
            folder=Path(folder),
            document=document,
            status=Status(document["quality"]["status"]),
            spacing=Spacing(**scan["spacing"]),
            eye=Eye(scan["eye"]) if scan["eye"] else None,
            date=datetime.date.fromisoformat(scan["date"]) if scan["date"] else None,
        )
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or was not written by octvessel. Run the scan again."
        ) from error
