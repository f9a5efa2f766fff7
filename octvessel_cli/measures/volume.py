"""The volume of the nerve head."""

import numpy as np

from octvessel_cli.anatomy.model import Anatomy
from octvessel_cli.measures.model import Measurements
from octvessel_cli.scan import Spacing

FIELD_UM = 6000.0


def _share_in_field(count: int, step_um: float, centre: float) -> np.ndarray:
    """How much of each pixel lies in the 6 mm about `centre`, moved as far as it takes to stay in the scan."""
    start = np.clip((centre + 0.5) * step_um - FIELD_UM / 2, 0, max(count * step_um - FIELD_UM, 0))
    return np.diff(np.clip(np.arange(count + 1) * step_um, start, start + FIELD_UM)) / step_um


def measure_volume(anatomy: Anatomy, spacing: Spacing) -> Measurements:
    """`onh_volume_mm3`, between `ilm` and `bm` over the 6 × 6 mm field, and the area of that field that was scanned."""
    if anatomy.disc is None:
        keys = ("onh_volume_mm3", "onh_volume_area_mm2")
        return Measurements(dict.fromkeys(keys), dict.fromkeys(keys, "The scan shows no optic disc."))
    thickness_mm = (anatomy.surfaces.bm - anatomy.surfaces.ilm) * spacing.depth_um / 1000
    down, across = map(_share_in_field, thickness_mm.shape, spacing.enface_um, anatomy.disc.centre)
    pixel_mm2 = spacing.bscan_um * spacing.ascan_um * 1e-6
    volume, area = down @ thickness_mm @ across * pixel_mm2, down.sum() * across.sum() * pixel_mm2
    return Measurements({"onh_volume_mm3": float(volume), "onh_volume_area_mm2": float(area)})
