"""Polar coordinates about a point of the en-face grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Polar:
    pole: tuple[float, float]
    """B-scan and A-scan."""
    shape: tuple[int, int]
    spacing_um: tuple[float, float]
    rays: int = 72

    @cached_property
    def angles(self) -> np.ndarray:
        return np.arange(self.rays) * 2 * np.pi / self.rays

    @cached_property
    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's distance from the pole in micrometres, and its angle."""
        y, x = (
            (np.arange(n) - at) * um for n, at, um in zip(self.shape, self.pole, self.spacing_um, strict=True)
        )
        return np.hypot(y[:, None], x), np.arctan2(y[:, None], x)

    def sample(self, image: np.ndarray, radii_um: np.ndarray) -> np.ndarray:
        """``[ray, radius]``, NaN beyond the image. `radii_um` is ``[radius]`` or ``[ray, radius]``."""
        rows = self.pole[0] + np.sin(self.angles)[:, None] * radii_um / self.spacing_um[0]
        columns = self.pole[1] + np.cos(self.angles)[:, None] * radii_um / self.spacing_um[1]
        return ndimage.map_coordinates(image.astype(np.float32), [rows, columns], order=1, cval=np.nan)

    def spread(self, by_ray: np.ndarray) -> np.ndarray:
        """Each pixel takes the value of its ray."""
        return np.interp(self.grid[1], self.angles, by_ray, period=2 * np.pi)

    def within(self, outline_um: np.ndarray) -> np.ndarray:
        return self.grid[0] < self.spread(outline_um)
