"""A smooth correction to an affine fit, for a lens's distortion, the eye's curve and its drift in a scan."""

import numpy as np

from octvessel_cli.registration.charts import Chart, pixel_grid, sampled

_KNOTS = 5
_STIFFNESS = 0.004
# The detail in micrometres, and the number of Gauss-Newton steps on it.
_LEVELS = (((60.0, 300.0), 3), ((30.0, 200.0), 4))
_TILE_UM = 750.0
_LEAST_GAIN = 0.02


def bend(scan: Chart, other: Chart, xy: np.ndarray) -> np.ndarray | None:
    """Improve `xy`, the place on `other` of each pixel of `scan`; None unless that measurably helps.

    It helps if corrections fitted to the black squares of a chessboard raise the correlation on the white
    ones, and the other way round.
    """
    grid = pixel_grid(scan.seen.shape)[::2, ::2]
    used = scan.seen[::2, ::2] & (sampled(other.seen, xy[::2, ::2]) > 0.99)
    black = ((grid * scan.pixel_um // _TILE_UM).sum(axis=-1) % 2 == 0)[used]
    if black.all() or not black.any():
        return None
    down, across = (_bumps(length) for length in scan.seen.shape)
    basis = np.einsum("ya,xb->yxab", down[::2], across[::2])[used].reshape(-1, _KNOTS**2)
    start = xy[::2, ::2][used]
    levels = [(scan.detail(*um)[::2, ::2][used], other.detail(*um), steps) for um, steps in _LEVELS]

    def fit(part: np.ndarray | slice) -> np.ndarray:
        weights = np.zeros((_KNOTS**2, 2))
        for wanted, image, steps in levels:
            weights = _descend(wanted[part], image, start[part], basis[part], weights, steps)
        return weights

    held_out = start + np.where(black[:, None], basis @ fit(~black), basis @ fit(black))
    wanted, image, _ = levels[-1]
    before, after = (_correlation(wanted, sampled(image, places)) for places in (start, held_out))
    if after < before + _LEAST_GAIN:
        return None
    weights = fit(slice(None)).reshape(_KNOTS, _KNOTS, 2)
    return xy + np.einsum("ya,xb,abc->yxc", down, across, weights, optimize=True)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two details, whose means are 0 already."""
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _bumps(length: int) -> np.ndarray:
    """``[pixel, knot]``: Gaussians that overlap enough to make any gentle curve."""
    return np.exp(-0.5 * (np.linspace(0, _KNOTS - 1, length)[:, None] - np.arange(_KNOTS)) ** 2)


def _descend(
    wanted: np.ndarray,
    image: np.ndarray,
    start: np.ndarray,
    basis: np.ndarray,
    weights: np.ndarray,
    steps: int,
) -> np.ndarray:
    slopes = np.gradient(image)[::-1]
    for _ in range(steps):
        places = start + basis @ weights
        found = sampled(image, places)
        gain = np.vdot(wanted, found) / (np.vdot(wanted, wanted) + 1e-12)
        jacobian = np.hstack([sampled(slope, places)[:, None] * basis for slope in slopes])
        normal = jacobian.T @ jacobian
        stiffness = _STIFFNESS * np.trace(normal) / len(normal) + 1e-12
        pull = jacobian.T @ (gain * wanted - found) - stiffness * weights.T.ravel()
        weights = weights + np.linalg.solve(normal + stiffness * np.eye(len(normal)), pull).reshape(2, -1).T
    return weights
