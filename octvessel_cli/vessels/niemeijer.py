"""Niemeijer's method, Hu's baseline: a Gaussian filter bank on the smart projection, and a k-NN.

References
----------
Niemeijer et al., Proc SPIE 2008;6914:69141R, as described by Hu et al., MICCAI 2010;13(3):33.
https://doi.org/10.1007/978-3-642-15711-0_5. Hu does not list the filters, so their scales are ours.
"""

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy import projections
from octvessel_cli.anatomy.model import Surfaces
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.neighbours import NeighbourMethod

_SCALES = (1, 2, 4, 8, 16)
_ORDERS = ((0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0))


class NiemeijerMethod(NeighbourMethod):
    @staticmethod
    def project(scan: Scan, surfaces: Surfaces) -> np.ndarray:
        return projections.smart(scan, surfaces)

    @staticmethod
    def responses(image: np.ndarray, opening: np.ndarray) -> np.ndarray:
        """The image, and its Gaussian derivatives up to the second at five scales."""
        image = image - image.mean()
        bank = [ndimage.gaussian_filter(image, scale, order) for scale in _SCALES for order in _ORDERS]
        return np.stack([image, *bank])
