"""From a rough place to the best affine one, with SimpleITK."""

from typing import Any

import numpy as np

from octvessel_cli.registration.charts import Chart, pixel_grid, sampled, transformed

# Detail in micrometres; every how many pixels it is sampled; the first and last step, in pixels.
_LEVELS = (((75.0, 300.0), 4, 1.5, 0.1), ((30.0, 200.0), 2, 0.5, 0.01))
_MOST_STEPS = 50
_FEWEST_SAMPLES = 30


def refine(scan: Chart, other: Chart, matrix: np.ndarray) -> np.ndarray:
    """Improve `matrix`, which leads from the pixels of `scan` to those of `other`."""
    import SimpleITK  # large, and most scans come without a photo

    def image(values: np.ndarray, stride: int) -> Any:
        made = SimpleITK.GetImageFromArray(values)
        made.SetSpacing([stride / unit] * 2)
        made.SetOrigin(to_units[:2, 2].tolist())
        return made

    # In units of half the scan, from its middle, all six parameters move its edge alike.
    unit = max(scan.seen.shape) / 2
    to_units = np.diag([1 / unit, 1 / unit, 1])
    to_units[:2, 2] = -(np.array(scan.seen.shape[::-1]) - 1) / 2 / unit
    for detail_um, stride, first_step, last_step in _LEVELS:
        points = pixel_grid(scan.seen.shape)[::stride, ::stride]
        overlap = scan.seen[::stride, ::stride] & (sampled(other.seen, transformed(matrix, points)) > 0.99)
        if overlap.sum() < _FEWEST_SAMPLES:
            break
        start = to_units @ matrix @ np.linalg.inv(to_units)
        transform = SimpleITK.AffineTransform(start[:2, :2].ravel().tolist(), start[:2, 2].tolist())

        method = SimpleITK.ImageRegistrationMethod()
        method.SetNumberOfWorkUnits(1)  # sums in one order, so that a repeat gives the same pixels
        method.SetMetricAsCorrelation()
        method.SetMetricFixedMask(image(overlap.astype(np.uint8), stride))
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetMetricUseMovingImageGradientFilter(False)
        method.SetInterpolator(SimpleITK.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(first_step / unit, last_step / unit, _MOST_STEPS, 0.6)
        method.SetInitialTransform(transform, inPlace=True)
        fixed = image(scan.detail(*detail_um)[::stride, ::stride], stride)
        method.Execute(fixed, image(other.detail(*detail_um), 1))

        end = np.eye(3)
        end[:2, :2], end[:2, 2] = np.reshape(transform.GetMatrix(), (2, 2)), transform.GetTranslation()
        matrix = np.linalg.inv(to_units) @ end @ to_units
    return matrix
