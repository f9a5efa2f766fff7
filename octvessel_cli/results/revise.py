"""Change a stored result, whole or not at all, with a new report. No cube is needed."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from octvessel_cli.errors import OctvesselError, UsageError
from octvessel_cli.measures.model import Finding, Quality
from octvessel_cli.results import layout
from octvessel_cli.results.arrays import write_arrays
from octvessel_cli.results.content import Content, load_content
from octvessel_cli.results.document import Document, describe_quality, write_document
from octvessel_cli.results.files import put
from octvessel_cli.results.report import write_report
from octvessel_cli.results.staging import staged_folder
from octvessel_cli.results.stored import StoredResult, open_result


@dataclass(frozen=True, eq=False)
class Addition:
    """What a later step, such as a photo's registration, adds to a result. None takes an earlier part out."""

    document: Document = field(default_factory=dict)
    """Keys of ``result.json``."""
    arrays: Mapping[str, np.ndarray | None] = field(default_factory=dict)
    files: Mapping[str, bytes | Dataset | None] = field(default_factory=dict)
    """By their paths in the folder."""
    findings: tuple[Finding, ...] = ()
    """For ``result.json`` and the report, in place of an earlier addition's. No DICOM object shows them."""


Adder = Callable[[Content], Addition]


def add_to_result(stored: StoredResult, adder: Adder) -> Document:
    """Rewrite the folder with what `adder` makes of it, and return its new ``result.json``."""
    check_revisable(stored)
    content = load_content(stored)
    addition = adder(content)
    with revising(stored, stale=addition.files) as draft:
        return draft.finish(apply(addition, content, draft.folder))


def apply(addition: Addition, content: Content, folder: Path) -> Content:
    """Write the addition's files, and return the content with the rest of it."""
    put(((name, data) for name, data in addition.files.items() if data is not None), folder)
    arrays = {
        name: array for name, array in {**content.arrays, **addition.arrays}.items() if array is not None
    }
    quality = describe_quality(Quality(content.filing.quality.findings + addition.findings))
    return replace(content, document=content.document | addition.document | quality, arrays=arrays)


def complete(content: Content, folder: Path) -> None:
    """Write the arrays and the report, which shows a photo that is in `folder` by now."""
    write_arrays(content.arrays, folder / layout.ARRAYS)
    if content.wants(layout.Output.REPORT):
        write_report(content, folder)


def check_revisable(stored: StoredResult) -> None:
    folder = stored.folder.resolve()
    if Path.cwd().is_relative_to(folder):
        raise UsageError(
            f"The result folder is replaced as a whole, so run this from outside it: cd {folder.parent}"
        )
    if os.path.ismount(folder) or not os.access(folder.parent, os.W_OK) or not os.access(folder, os.W_OK):
        raise UsageError(
            f"{stored.folder} cannot be replaced where it is. Copy it to a folder that you may write in."
        )


@dataclass(frozen=True)
class Draft:
    """The next state of a result folder. It starts empty."""

    folder: Path
    stored: StoredResult
    stale: frozenset[str]

    def keep(self, name: str, new_name: str) -> None:
        """Take over one of the present files. Never write to it afterwards: it may be a hard link."""
        source, target = self.stored.folder / name, self.folder / new_name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, target, follow_symlinks=False)
        except (OSError, NotImplementedError):  # FAT, and many network drives
            shutil.copy2(source, target, follow_symlinks=False)

    def finish(self, content: Content) -> Document:
        """Take over all that is not stale, the user's files too, and write the arrays, report and JSON."""
        ours = {*self.stored.document["files"], layout.DOCUMENT}
        rewritten = {layout.DOCUMENT, layout.ARRAYS, layout.REPORT}
        foreign = set()
        for path in sorted(self.stored.folder.rglob("*")):
            name = path.relative_to(self.stored.folder).as_posix()
            if name in ours and name in self.stale | rewritten:
                continue
            if path.is_dir() and not path.is_symlink():
                (self.folder / name).mkdir(exist_ok=True)
                continue
            if name in rewritten or (self.folder / name).exists():
                raise UsageError(
                    f"{path} is no part of the result, and would be replaced. Give it another name."
                )
            self.keep(name, name)
            foreign |= {name} - ours
        complete(content, self.folder)
        return write_document(content.document, self.folder, foreign)


@contextmanager
def revising(stored: StoredResult, *, stale: Collection[str]) -> Iterator[Draft]:
    """Give a draft to write in and then to `Draft.finish`. It replaces the folder if all goes well."""
    with staged_folder(stored.folder) as folder:
        yield Draft(folder, stored, frozenset(stale))
        if open_result(stored.folder).document != stored.document:
            raise OctvesselError(
                f"{stored.folder} was changed meanwhile, and is left as it is now. Try again."
            )
