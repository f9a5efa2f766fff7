"""``arrays.npz``: everything that is ``[B-scan, A-scan]``."""

import zipfile
from pathlib import Path

import numpy as np

from octvessel_cli.analysis import Analysis
from octvessel_cli.results.layout import ENFACE_TITLES
from octvessel_cli.wording import RESEARCH_ONLY


def collect_arrays(analysis: Analysis) -> dict[str, np.ndarray]:
    surfaces, disc, volume = analysis.surfaces, analysis.disc, analysis.volume
    nowhere = np.zeros(analysis.scan.enface_shape, bool)
    return {
        **{f"enface_{name}": getattr(analysis.enface, name) for name in ENFACE_TITLES},
        "probability": analysis.vessels.probability,
        "mask": analysis.vessels.mask.astype(bool),
        **surfaces.by_name(),
        "bm_plane": surfaces.bm_plane,
        **{f"{name}_fitted": fitted for name, fitted in surfaces.fitted.items()},
        "shift": np.broadcast_to(surfaces.shifts[:, None], nowhere.shape),
        "blank": nowhere | analysis.blank[:, None],
        "opening": disc.opening if disc else nowhere,
        "cup": disc.cup if disc else nowhere,
        "vessel_depth": volume.depth if volume else np.full(nowhere.shape, np.nan, np.float32),
    }


def write_arrays(arrays: dict[str, np.ndarray], path: Path) -> None:
    np.savez(path, **arrays)  # type: ignore[arg-type]
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = RESEARCH_ONLY.encode()
