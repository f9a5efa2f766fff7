"""The six surfaces where the scan shows them, before anything is fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from octvessel_cli.anatomy.depth_motion import bscan_shifts
from octvessel_cli.anatomy.evidence import Evidence, gather_evidence
from octvessel_cli.anatomy.ilm_foot import to_foot_of_edge
from octvessel_cli.anatomy.inner_layers import USUAL_MOVE_UM, to_pooled_edge
from octvessel_cli.anatomy.layer_network import ASCAN_UM, OPENING, VISIBLE, LayerNetwork
from octvessel_cli.anatomy.reduce import Reduced, reduce_scan
from octvessel_cli.anatomy.search import Smoothness, search_surface
from octvessel_cli.anatomy.shadow import in_shadow
from octvessel_cli.compiled import kernel
from octvessel_cli.scan import Scan

_SMOOTHNESS = {
    # Graders count what may be tissue as beneath the ILM, such as a vessel that overhangs the cup.
    "ilm": Smoothness(penalty=12, blur=0.3, limit=6, lead=1.5),
    "rnfl": Smoothness(penalty=30, blur=1.0, limit=2),
    "ipl": Smoothness(penalty=35, blur=1.2, limit=1),
    "opl": Smoothness(penalty=40, blur=1.5, limit=1),
    "ez": Smoothness(penalty=40, blur=1.5, limit=1),
    "bm": Smoothness(penalty=50, blur=1.5, limit=1),
}
_TRUST_IN_IPL = 0.8
"""Against the middle between `rnfl` and `opl`, which is nearer where the layers have little contrast."""
_MOST_DOUBT = {"ilm": 6.0, "rnfl": 2.0, "ipl": 1.8, "opl": 1.5, "ez": 1.2, "bm": 1.2}
"""In levels. A sharp answer has about 0.45; a cup's wall is many levels high within one A-scan."""
_FAINT_DOUBT, _FAINT_UM = 0.9, 270.0
"""With more doubt than this over such a width, `rnfl` has no edge, and lies where it usually does."""


@dataclass(frozen=True, eq=False)
class SurfaceEstimate:
    """Each surface as the network finds it. Arrays are ``[B-scan, A-scan]``; depths are in voxels."""

    depths: dict[str, np.ndarray]
    seen: dict[str, np.ndarray]
    faint: np.ndarray
    """Where `rnfl` is the network's guess. That is nearer than a fit from beside it, but it is not seen."""
    shadow: np.ndarray
    """Where the A-scans hold only noise, outside a blink."""
    opening: np.ndarray
    """The probability that an A-scan passes through the canal opening."""
    shifts: np.ndarray
    blank: np.ndarray
    """``[B-scan]``: nothing to see, as in a blink."""
    dark: float
    bright: float


@kernel
def _follow_walls(image: np.ndarray, ilm: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Where the ILM may be anywhere from `low` to `high`, put it at the best dark-to-bright step."""
    for b in range(len(ilm)):
        for a in range(ilm.shape[1]):
            if high[b, a] - low[b, a] < 3:
                continue
            column = image[b, :, a]
            first, last = max(int(low[b, a]) - 2, 0), min(int(high[b, a]) + 4, len(column))
            best, total, guess = np.inf, 0.0, ilm[b, a]
            for z in range(first, last):
                cost = total + 0.02 * abs(z - 0.5 - guess)
                if cost < best:
                    best, ilm[b, a] = cost, z - 0.5
                total += min(column[z], 0.5) - 0.22


def _between_rows(
    values: np.ndarray, rows: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every B-scan: the interpolated value, and those of the rows before and after it."""
    position = np.interp(np.arange(count), rows, np.arange(len(rows)))
    before, after = values[np.floor(position).astype(int)], values[np.ceil(position).astype(int)]
    return before + (position % 1)[:, None] * (after - before), before, after


def _to_scan_columns(values: np.ndarray, columns: int) -> np.ndarray:
    if values.shape[1] == columns:
        return values
    return ndimage.zoom(values, (1, columns / values.shape[1]), order=1, mode="nearest", grid_mode=True)


def _where_seen(evidence: Evidence, levels: dict[str, np.ndarray], doubts: dict[str, np.ndarray]) -> dict:
    """For each surface, ``[row, A-scan]``: where it is inside the window, sharp, and reached by the light."""
    first, last = evidence.window[:, :1], evidence.window[:, 1:]
    inside = {name: (level > first + 0.2) & (level < last - 0.2) for name, level in levels.items()}
    lit = (ndimage.uniform_filter(evidence.at(VISIBLE, levels["bm"]), 3) > 0) | ~inside["bm"]
    return {
        name: inside[name] & (doubts[name] < _MOST_DOUBT[name]) & (lit | (name == "ilm")) for name in levels
    }


def _mostly(where: np.ndarray, row_um: float) -> np.ndarray:
    """The share of its surroundings that each A-scan has in `where`, so that a vessel's shadow is none."""
    sigmas = _FAINT_UM / 2 / row_um, _FAINT_UM / 2 / ASCAN_UM
    return ndimage.gaussian_filter(where.astype(np.float32), sigmas, mode="nearest")


def _on_all_bscans(
    name: str, pixels: np.ndarray, evidence: Evidence, shifts: np.ndarray, reduced: Reduced
) -> np.ndarray:
    """A surface in voxels on every B-scan, from its reduced `pixels` on the rows that the network read."""
    aligned, before, after = _between_rows(pixels - shifts[evidence.rows, None], evidence.rows, len(shifts))
    depth = aligned + shifts[:, None]
    if name == "ilm":
        low, high = (pick(before, after) + shifts[:, None] for pick in (np.minimum, np.maximum))
        _follow_walls(reduced.image, depth, low, high)
    return (depth + 0.5) * reduced.depth_scale - 0.5


def estimate_surfaces(scan: Scan, network: LayerNetwork) -> SurfaceEstimate:
    """Align the B-scans, and search for each surface on the network's costs."""
    count, columns = scan.enface_shape
    reduced = reduce_scan(scan)
    shifts, blank = bscan_shifts(reduced.image)
    evidence = gather_evidence(reduced.image, shifts, blank, scan.spacing.bscan_um, network)
    row_um = scan.spacing.bscan_um * count / len(evidence.rows)
    first, last = evidence.window[:, :1] - 0.5, evidence.window[:, 1:] + 0.5
    levels, doubts = {}, {}
    for name, logits in zip(network.surfaces, evidence.logits, strict=False):
        level, doubts[name] = search_surface(logits, _SMOOTHNESS[name], row_um)
        levels[name] = level.clip(first, last)

    middle = (levels["rnfl"] + levels["opl"]) / 2
    # A network that was trained with 0.1.0 has no map of `ipl`.
    levels["ipl"] = middle + _TRUST_IN_IPL * (levels.get("ipl", middle) - middle)
    doubts.setdefault("ipl", doubts["opl"])
    image = reduced.image[evidence.rows]
    for name, usual_um in USUAL_MOVE_UM.items():
        pixels = evidence.pixels(levels[name])
        levels[name] = levels[name] + (to_pooled_edge(image, pixels, row_um, usual_um) - pixels) / 2

    depths = {
        name: _to_scan_columns(
            _on_all_bscans(name, evidence.pixels(level), evidence, shifts, reduced), columns
        )
        for name, level in levels.items()
    }
    depths["ilm"] = to_foot_of_edge(scan, depths["ilm"], reduced.bright - reduced.dark)

    def spread(values: np.ndarray) -> np.ndarray:
        return _to_scan_columns(_between_rows(values.astype(np.float32), evidence.rows, count)[0], columns)

    return SurfaceEstimate(
        depths,
        {
            name: (spread(seen) > 0.99) & ~blank[:, None]
            for name, seen in _where_seen(evidence, levels, doubts).items()
        },
        spread(_mostly(doubts["rnfl"] > _FAINT_DOUBT, row_um)) > 0.5,
        (spread(in_shadow(image, row_um)) > 0) & ~blank[:, None],
        spread(special.expit(evidence.at(OPENING, levels["bm"]))),
        shifts * reduced.depth_scale,
        blank,
        reduced.dark,
        reduced.bright,
    )
