"""Cubes saved as NumPy arrays or as NIfTI. A pickle is never loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from octvessel_cli.readers.affine import HeaderAxes, axes_from_header
from octvessel_cli.readers.bare import describe_array
from octvessel_cli.readers.faults import COPY_AGAIN, parsing
from octvessel_cli.readers.model import FoundScan, Skipped
from octvessel_cli.readers.options import ReadOptions
from octvessel_cli.readers.profiles import Profiles
from octvessel_cli.wording import RESEARCH_ONLY

_NIFTI_UNITS_UM = {"meter": 1e6, "mm": 1e3, "micron": 1.0, "unknown": 1e3}
_RAS_TO_DICOM = np.array([-1, -1, 1])
_DAMAGED_NPY = (
    "It is damaged or cut short, or holds pickled Python objects, which are never loaded. "
    "Save a plain array of numbers with numpy.save."
)


def describe_npy(path: Path, options: ReadOptions, profiles: Profiles) -> FoundScan | Skipped:
    mapped = _map_npy(path)
    return describe_array((path,), "NumPy array", mapped.shape, mapped.dtype, _read_npy, options, profiles)


def describe_nifti(path: Path, options: ReadOptions, profiles: Profiles) -> FoundScan | Skipped:
    with _nifti(path) as image:
        unit_um = _NIFTI_UNITS_UM[image.header.get_xyzt_units()[0]]
        # The shortest decimal that single precision stands for: 0.03, not 0.0299999993.
        steps_um = [round(float(str(step)) * unit_um, 6) for step in image.header.get_zooms()[:3]]
        stored, dtype = tuple(map(int, image.shape[::-1])), image.get_data_dtype()
        header_axes = _header_axes(image)
    return describe_array(
        (path,),
        "NIfTI",
        stored,
        dtype,
        _read_nifti,
        options,
        profiles,
        steps_um=steps_um[::-1],
        header_axes=header_axes,
    )


def _header_axes(image: Any) -> HeaderAxes | None:
    forms = [form for form, code in (image.get_sform(coded=True), image.get_qform(coded=True)) if code]
    if not forms or len(image.shape) < 3:
        return None
    steps, origin = forms[0][:3, :3].T, forms[0][:3, 3]
    disagree = any((np.einsum("ij,ji->i", steps, form[:3, :3]) <= 0).any() for form in forms)
    # Our own export's axes are only as sure as its source's were.
    ours = RESEARCH_ONLY.encode() in image.header["descrip"].item()
    return axes_from_header(
        image.shape[2::-1], steps[::-1] * _RAS_TO_DICOM, origin * _RAS_TO_DICOM, doubtful=ours or disagree
    )


def _map_npy(path: Path) -> np.ndarray:
    """Map the file. That reads only its header, and fails for Python objects and a file cut short."""
    with parsing(_DAMAGED_NPY):
        return np.lib.format.open_memmap(path, mode="r")


def _read_npy(paths: tuple[Path, ...]) -> np.ndarray:
    return _map_npy(paths[0]).squeeze()


@contextmanager
def _nifti(path: Path) -> Iterator[Any]:
    import nibabel  # slow to import, and seldom needed

    with parsing(f"It is no NIfTI, or is damaged or cut short. {COPY_AGAIN}"):
        yield nibabel.load(path, mmap=False)


def _read_nifti(paths: tuple[Path, ...]) -> np.ndarray:
    with _nifti(paths[0]) as image:
        return np.asanyarray(image.dataobj).T.squeeze()
