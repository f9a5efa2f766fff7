"""Small en-face pictures with known vessels, and tables of them."""

import numpy as np
from PIL import Image
from scipy import ndimage

from octvessel_cli.lab.cases import Case

SHAPE = (56, 72)
WIDTH_MM = 2.16


def traced_picture(seed=0, shape=SHAPE):
    """Three dark, winding vessels on a grainy ground, and their mask."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    wave = 3 * np.sin(x / 9 + rng.uniform(0, 6))
    mask = (abs(y - 5 - 0.2 * x - wave) < 1.6) | (abs(y - 24 - 0.35 * x + wave) < 1.9)
    mask |= abs(x - 8 - 0.25 * y - 2 * np.sin(y / 7 + seed)) < 1.6
    grey = 170 - 70 * ndimage.gaussian_filter(mask.astype(float), 0.6) + rng.normal(0, 7, shape)
    return grey.clip(0, 255).astype(np.uint8), mask


def picture_case(seed=0, patient=None, volume_mm3=None):
    picture, mask = traced_picture(seed)
    pictures = [picture.astype(np.float32)]
    return Case(f"{seed}.png", patient or f"P{seed}", mask, pictures, (30, 30), volume_mm3=volume_mm3)


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def write_study(folder, patients=("Ada", "Bo", "Cy", "Di")):
    """A row for each entry of `patients`, with a second tracing that misses the left half."""
    lines = ["patient,rpe,tracing,width_mm,volume_mm3,tracing_junior,seconds_junior"]
    for seed, patient in enumerate(patients):
        picture, mask = traced_picture(seed)
        save(folder / f"eye{seed}.png", picture)
        save(folder / f"eye{seed}-vessels.png", mask)
        save(folder / f"eye{seed}-junior.png", mask & (np.arange(SHAPE[1]) >= SHAPE[1] // 2))
        files = f"eye{seed}.png,eye{seed}-vessels.png"
        lines.append(f"{patient},{files},{WIDTH_MM},{11 + 3 * seed},eye{seed}-junior.png,600")
    (folder / "cases.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "cases.csv"
