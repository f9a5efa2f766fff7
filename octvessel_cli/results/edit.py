"""Measure a stored result again, from a corrected mask."""

import hashlib
from dataclasses import replace

import numpy as np

from octvessel_cli.dicom.header import source_checksum
from octvessel_cli.errors import InputError
from octvessel_cli.measures.measure import measure
from octvessel_cli.results import layout
from octvessel_cli.results.canvas import png
from octvessel_cli.results.content import Content, load_content
from octvessel_cli.results.document import Document, describe_measurements
from octvessel_cli.results.files import put, write_mask_files, write_volume_files
from octvessel_cli.results.pictures import mask_picture
from octvessel_cli.results.revise import Draft, check_revisable, revising
from octvessel_cli.results.stored import StoredResult
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.volume import find_vessel_volume

_MOST_VESSEL_SHARE = 0.5


def edit_result(stored: StoredResult, mask: np.ndarray, scan: Scan | None = None) -> Document:
    """Put `mask` in the place of the model's, whole or not at all, and return the new ``result.json``.

    What the first edit replaces is kept in ``original/``. The 3-D files are made anew from `scan`; without it
    they are taken out, since they would show the old mask.
    """
    check_revisable(stored)
    before = load_content(stored)
    retina = before.retina
    mask = _checked(mask, before)
    volume = None
    if scan:
        scan = _same_scan(scan, stored, before)
        volume = find_vessel_volume(scan, retina.surfaces, mask)
    measurements = measure(retina, mask, before.arrays["enface_rpe"])
    depth = volume.depth if volume else np.where(mask, before.arrays["vessel_depth"], np.float32("nan"))
    edit = {"mask_checksum": hashlib.sha256(mask.tobytes()).hexdigest(), "in_3d": volume is not None}
    content = replace(
        before,
        document=before.document | describe_measurements(measurements) | {"edit": edit},
        arrays=before.arrays | {"mask": mask, "vessel_depth": depth},
    )
    with revising(stored, stale=layout.SHOWING_THE_MASK) as draft:
        if not before.document["edit"]:
            _keep_original(before, draft)
        if scan:
            write_volume_files(content, scan.voxels, volume, draft.folder)
        write_mask_files(content, measurements, draft.folder)
        return draft.finish(content)


def _checked(mask: np.ndarray, content: Content) -> np.ndarray:
    if content.failed:
        raise InputError(
            "This result's quality is fail, and another mask cannot mend that. Its report says why."
        )
    if mask.shape != content.arrays["mask"].shape:
        raise InputError(f"The mask's shape is {mask.shape}, and the scan's {content.arrays['mask'].shape}.")
    mask = mask.astype(bool) & ~content.arrays["blank"]
    if not 0 < mask.mean() < _MOST_VESSEL_SHARE:
        raise InputError(
            f"The mask marks {mask.mean():.0%} of the scan as vessel. Draw vessels white on black."
        )
    return mask


def _same_scan(scan: Scan, stored: StoredResult, content: Content) -> Scan:
    """The scan as the result had it, which may have been read with ``--flip-vertical``."""
    # A de-identified result's checksum needs the key, so its small B-scans stand in.
    keyed = content.filing.header.get("PatientIdentityRemoved") == "YES"
    same_shape = list(scan.voxels.shape) == stored.document["scan"]["shape"]
    for step in (1, -1):
        turned = Scan(np.ascontiguousarray(scan.voxels[::step]), stored.spacing)
        if source_checksum(turned) == stored.document["scan"]["checksum"]:
            return turned
        if keyed and same_shape and content.preview.shows(turned.voxels, content.retina.disc):
            return turned
    raise InputError(f"That is not the scan that {stored.folder} was made from: its voxels differ.")


def _keep_original(content: Content, draft: Draft) -> None:
    # The user may have painted on mask.png itself, so the model's is drawn again.
    put([(f"{layout.ORIGINAL}/{layout.MASK}", png(mask_picture(content.arrays["mask"])))], draft.folder)
    replaced = layout.SHOWING_THE_MASK - {layout.MASK} | {layout.DOCUMENT, layout.ARRAYS, layout.REPORT}
    for name in replaced:
        if (draft.stored.folder / name).is_file():
            draft.keep(name, f"{layout.ORIGINAL}/{name}")
