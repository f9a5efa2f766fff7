"""What arrays and numbered pictures share: bare voxels, with no patient, date or sure orientation."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from octvessel_cli.anatomy.upright import CLEAR, uprightness
from octvessel_cli.errors import InputError
from octvessel_cli.readers import checks
from octvessel_cli.readers.affine import HeaderAxes
from octvessel_cli.readers.cirrus_names import EYES
from octvessel_cli.readers.faults import CHANGED_MEANWHILE
from octvessel_cli.readers.grey_levels import grey_levels
from octvessel_cli.readers.layout import Layout, finish_scan
from octvessel_cli.readers.model import FoundScan, Skipped
from octvessel_cli.readers.options import ReadOptions
from octvessel_cli.readers.profiles import Profiles
from octvessel_cli.readers.tissue import only_tissue
from octvessel_cli.scan import Note, NoteCode, Provenance, Scan, Source, Spacing

Reader = Callable[[tuple[Path, ...]], np.ndarray]
"""Gives the stored values as ``[B-scan, depth, A-scan]``, in any real type."""

_XYZ = "Save it with x along the B-scans, y in depth and z across the B-scans."
_AXIS_ORDERS = {
    "NumPy array": "Save it as [B-scan, depth, A-scan].",
    "NIfTI": _XYZ,
    "NRRD": _XYZ,
    "MetaImage": _XYZ,
    "TIFF stack": "Save a B-scan on each page, with the vitreous at the top.",
    "B-scan pictures": "Give B-scans, with the vitreous at the top of each picture.",
}
_FINEST_BSCAN_STEP = 1 / 3
"""As a share of the step between A-scans. A raster is sampled most finely along its B-scans."""
_SAMPLES = 64
_LAYERED = 0.15
_CLEARLY_MORE = 1.5


def describe_array(
    paths: tuple[Path, ...],
    kind: str,
    stored: tuple[int, ...],
    dtype: np.dtype,
    read: Reader,
    options: ReadOptions,
    profiles: Profiles,
    *,
    steps_um: Sequence[float] | None = None,
    header_axes: HeaderAxes | None = None,
    notes: tuple[Note, ...] = (),
) -> FoundScan | Skipped:
    """Describe a file's array, which may be no cube. `steps_um` is for the last three axes of `stored`."""
    sizes = [size for size in stored if size != 1]
    if len(sizes) < 3 or (len(sizes) == 3 and sizes[2] <= 4):
        return Skipped(paths[0], f"It is a picture or a table in a {kind} file, not a cube.")
    if dtype.kind == "b":
        return Skipped(paths[0], "It is a mask, not a cube.")
    if len(sizes) > 3 or dtype.kind not in "uif":
        raise InputError(
            f"It is no single cube of grey levels: its shape is {stored}. Save one cube of real numbers."
        )
    if list(stored[-3:]) != sizes:
        steps_um = header_axes = None
    if not profiles.for_dicom(lambda keyword: "").trust_geometry:
        header_axes = None
    axes = header_axes.order if header_axes else (0, 1, 2)
    shape = (sizes[axes[0]], sizes[axes[1]], sizes[axes[2]])
    checks.check_limits(shape, dtype.itemsize)
    stated = believable_spacing([steps_um[axis] for axis in axes], shape) if steps_um else None
    return describe_bare(
        paths,
        kind,
        shape,
        read,
        options,
        profiles,
        stated=stated,
        name=paths[0].name,
        notes=notes,
        header_axes=header_axes,
    )


def believable_spacing(steps_um: Sequence[float], shape: tuple[int, int, int]) -> Spacing | None:
    """The spacing of these steps, or None if no retinal scanner could have it."""
    bscan_um, depth_um, ascan_um = steps_um
    lateral = checks.believable_lateral(bscan_um, shape[0]) and checks.believable_lateral(ascan_um, shape[2])
    return Spacing(*steps_um) if lateral and checks.believable_depth(depth_um, shape[1]) else None


def describe_bare(
    paths: tuple[Path, ...],
    kind: str,
    shape: tuple[int, int, int],
    read: Reader,
    options: ReadOptions,
    profiles: Profiles,
    *,
    stated: Spacing | None = None,
    name: str,
    notes: tuple[Note, ...] = (),
    header_axes: HeaderAxes | None = None,
) -> FoundScan:
    """Describe a cube of bare voxels. `stated` is its file's spacing; OD or OS in `name` gives the eye."""
    options, profile = options.at(paths[0]), profiles.for_dicom(lambda keyword: "")
    checks.check_is_cube(shape)
    spacing, spacing_from = (
        checks.given_spacing(shape, options, profile)
        or (stated and (stated, f"{kind} header"))
        or checks.default_spacing(shape, options, "It gives no believable scale.")
    )
    too_close = not header_axes and spacing.bscan_um < _FINEST_BSCAN_STEP * spacing.ascan_um
    if too_close or not checks.believable_depth(spacing.depth_um, shape[1]):
        raise InputError(
            f"{shape[0]} B-scans of {shape[1]} × {shape[2]} would lie {spacing.bscan_um:.3g} µm apart, with "
            f"pixels {spacing.depth_um:.3g} µm deep and {spacing.ascan_um:.3g} µm wide. Check --size-mm, "
            f"which is width, height and depth; or else its axes are in another order. {_AXIS_ORDERS[kind]}"
        )
    words = re.findall(r"[^\W\d_]+", name.casefold())
    claims = {eye: "the name" for word, eye in EYES.items() if word in words}
    eye, eye_from = checks.settle_eye(claims, options.eye)

    def laid_out(layout: Layout, fallback: FoundScan | None = None) -> FoundScan:
        if options.flip_vertical:
            layout = layout.flipped_vertically()
        provenance = Provenance(
            shape_from=kind,
            spacing_from=spacing_from,
            eye_from=eye_from,
            orientation_from=layout.origin,
            orientation_assumed=layout.assumed,
            notes=(*layout.notes, *notes, *checks.eye_notes(eye), *profiles.notes(profile)),
        )
        axes = header_axes.order if header_axes else (0, 1, 2)
        load = partial(_load, read=read, axes=axes, layout=layout, fallback=fallback)
        return FoundScan(
            paths,
            kind,
            layout.shape(shape),
            layout.spacing(spacing),
            eye,
            None,
            provenance,
            Dataset(),
            load,
            sized=spacing is not stated,
        )

    plain = laid_out(Layout.from_profile(range(shape[0]), profile))
    return laid_out(header_axes.layout, plain) if header_axes else plain


def _load(
    found: FoundScan, read: Reader, axes: tuple[int, ...], layout: Layout, fallback: FoundScan | None
) -> Scan:
    """Read the cube. `fallback` is the same file without its header's axes, if the anatomy belies those."""
    values = read(found.paths)
    if values.ndim != 3 or (values := values.transpose(axes)).shape != layout.shape(found.shape):
        raise InputError(CHANGED_MEANWHILE)
    dtype, convert, notes = grey_levels(values)
    if fallback:
        some = np.array([convert(bscan) for bscan in values[:: max(len(values) // 16, 1)]], dtype)
        upright = uprightness(only_tissue(some).voxels, fallback.spacing)
        agreement = -upright if layout.reverse_depth else upright
        # A default header also says that depth is reversed, so that needs the anatomy's word.
        if agreement < (CLEAR if layout.reverse_depth else -CLEAR):
            del values
            return fallback.load(_laid_out_as(found, fallback))
    voxels = layout.assemble(map(convert, values), found.shape, dtype)
    scan = finish_scan(found, voxels, Source(found.header, checksum=""), notes, vertical=layout.vertical)
    _check_depth_axis(scan.voxels, found.kind)
    return scan


def _laid_out_as(found: FoundScan, other: FoundScan) -> FoundScan:
    """Give `found` the orientation of `other`, keeping whatever a manifest has added to it."""
    notes = [note for note in other.provenance.notes if note.code is NoteCode.ORIENTATION]
    notes.append(
        Note(
            NoteCode.ORIENTATION,
            "Its header's axes were not followed, since the anatomy does not bear them out.",
        )
    )
    notes += [note for note in found.provenance.notes if note.code is not NoteCode.ORIENTATION]
    provenance = replace(
        found.provenance,
        orientation_from=other.provenance.orientation_from,
        orientation_assumed=True,
        notes=tuple(notes),
    )
    return replace(found, shape=other.shape, spacing=other.spacing, provenance=provenance)


def _check_depth_axis(voxels: np.ndarray, kind: str) -> None:
    """Refuse a cube whose layers do not run in depth, by where its mean brightness varies most."""
    sample = voxels[tuple(slice(None, None, max(size // _SAMPLES, 1)) for size in voxels.shape)]
    # Not the variance, in which a blink would pass for a layer.
    across, depth, along = (
        float(np.mean(np.abs(profile - np.median(profile))))
        for profile in (sample.mean(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    )
    if max(across, along) > max(_CLEARLY_MORE * depth, _LAYERED * float(sample.std())):
        where = "from one B-scan to the next" if across > along else "along the B-scans"
        raise InputError(
            f"Its layers follow one another {where}, not in depth, so its axes are in another order. "
            f"{_AXIS_ORDERS[kind]}"
        )
