"""Checks on whether a result can be believed."""

import numpy as np

from octvessel_cli.anatomy.model import Anatomy
from octvessel_cli.anatomy.slabs import slab_means
from octvessel_cli.measures.model import Finding, Quality, Status
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.model import VesselMap

_LEAST_CONTRAST = 0.5
_LEAST_SEEN = 0.1
_LEAST_VESSEL_SHARE = 0.005


def retina_contrast(scan: Scan, anatomy: Anatomy) -> float:
    """How far the retina stands above the vitreous, in units of a voxel's noise there."""
    surfaces, step = anatomy.surfaces, scan.spacing.depth_um
    above = surfaces.ilm - 90 / step
    vitreous, retina = slab_means(
        scan.voxels, [above, above + 60 / step, surfaces.ilm, surfaces.bm], [(0, 1), (2, 3)]
    )
    rows, columns = np.indices(above.shape)
    samples = scan.voxels[rows, np.clip(above, 0, scan.voxels.shape[1] - 1).astype(int), columns]
    noise = np.median(np.abs(np.diff(samples.astype(np.float32), axis=1))) * 1.05
    return float(np.median(retina - vitreous) / max(noise, 1))


def check_quality(scan: Scan, anatomy: Anatomy, vessels: VesselMap) -> Quality:
    """A scan with no retina or no vessels fails; one with no disc is for review."""
    seen = 1 - anatomy.surfaces.fitted["bm"].mean()
    if seen < _LEAST_SEEN or retina_contrast(scan, anatomy) < _LEAST_CONTRAST:
        message = "No retina was found. Check that this is a retinal OCT raster, or scan the eye again."
        return Quality((Finding("no_retina", Status.FAIL, message),))
    findings = []
    if vessels.mask.mean() < _LEAST_VESSEL_SHARE:
        message = "No vessels were found. Check the signal, the focus and the scan's size."
        findings.append(Finding("no_vessels", Status.FAIL, message))
    if anatomy.disc is None:
        findings.append(Finding("no_disc", Status.REVIEW, "The scan shows no optic disc."))
    return Quality(tuple(findings))
