"""Turn tissue into B-scans, as some device would."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from octvessel_cli.compiled import kernel
from octvessel_cli.lab.simulation.tissue import VITREOUS, Tissue

_MOTTLE_UM = 9.0
_SPECKLE_SAMPLES = 1 << 20
_SPECKLE_GRAIN_UM = 4.0


@dataclass(frozen=True)
class Device:
    """How brightness becomes grey levels. The defaults give a Cirrus's."""

    floor: float = 26.0
    gain: float = 88.0
    gamma: float = 1.0
    floor_noise: float = 11.0
    tissue_noise: float = 25.0
    blur_um: float = 3.5
    lateral_blur: float = 0.08
    smear: float = 0.0
    """The share of the way to the next A-scan that each one averages over."""

    @classmethod
    def averaged(cls, rng: np.random.Generator) -> "Device":
        """Many frames to a B-scan, as a Spectralis takes them: little speckle, and dim layers near black."""
        gain = rng.uniform(150, 235)
        noise = gain * rng.uniform(0.03, 0.09)
        return cls(
            floor=rng.uniform(4, 30),
            gain=gain,
            gamma=rng.uniform(1.2, 2.1),
            floor_noise=noise * rng.uniform(0.3, 0.7),
            tissue_noise=noise,
            blur_um=rng.uniform(2.5, 5),
            lateral_blur=rng.uniform(0, 0.15),
        )

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Device":
        if rng.spawn(1)[0].random() < 0.15:
            return cls.averaged(rng)
        gain = rng.uniform(75, 230)
        noise = gain * (rng.uniform(0.18, 0.32) if rng.random() < 0.45 else rng.uniform(0.04, 0.2))
        return cls(
            floor=rng.uniform(10, 75) if gain < 150 else rng.uniform(10, 45),
            gain=gain,
            gamma=rng.uniform(0.85, 1.5),
            floor_noise=noise * rng.uniform(0.25, 0.9),
            tissue_noise=noise,
            blur_um=rng.uniform(2, 6),
            lateral_blur=rng.uniform(0, 0.22),
        )


@cache
def _mottle() -> np.ndarray:
    field = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal((64, 64, 128)), 0.9, mode="wrap")
    return (field / field.std()).astype(np.float32)


@cache
def _speckle() -> np.ndarray:
    """The logarithm of a few looks of speckle: skewed to the dark side, with unit variance."""
    samples = np.log(np.random.default_rng(2).gamma(3, size=_SPECKLE_SAMPLES))
    return ((samples - samples.mean()) / samples.std()).astype(np.float32)


@kernel
def _paint_layers(
    layers: np.ndarray, top: float, step: float, mottle: np.ndarray, level: np.ndarray, fade: np.ndarray
) -> None:
    level[:], fade[:] = VITREOUS, 0
    for k in range(len(layers)):
        start = (layers[k, 0] - top) / step + 0.5
        stop = (layers[k + 1, 0] - top) / step + 0.5 if k + 1 < len(layers) else len(level)
        for z in range(max(int(start), 0), min(int(stop) + 1, len(level))):
            share = max(min(stop, z + 1) - max(start, z), 0)
            grain = mottle[(int((z - start) * step / _MOTTLE_UM) + 9 * k) & 127]
            # The vitreous counts as the noise floor at an edge, so that the edge lies at half height.
            base = VITREOUS if k or z >= start else VITREOUS / max(share, 1e-3) * min(4 * share, 1)
            level[z] += share * (layers[k, 1] + layers[k, 3] * grain - base)
            fade[z] += share * step * layers[k, 2]
        blend = layers[k, 4] / step
        if blend > 0.5:
            rise = layers[k, 1] - layers[k - 1, 1]
            for z in range(max(int(start - blend), 0), min(int(start + blend) + 1, len(level))):
                ramp = min(max(0.5 + (z + 0.5 - start) / (2 * blend), 0), 1)
                level[z] += rise * (ramp - min(max(z + 1 - start, 0), 1))


@kernel
def _paint_bodies(
    bodies: np.ndarray, top: float, step: float, mottle: np.ndarray, level: np.ndarray, fade: np.ndarray
) -> None:
    for body in bodies:
        centre, half, brightness, opacity, shadow, glow, mottling = body
        if opacity <= 0 or half < 0.1:
            continue
        start, stop = (centre - half - top) / step + 0.5, (centre + half - top) / step + 0.5
        if start < 0:
            fade[0] += shadow * min(-start / (stop - start), 1)
        for z in range(max(int(start), 0), min(int(stop + 3 * glow / step) + 1, len(level))):
            share = max(min(stop, z + 1) - max(start, z), 0)
            grain = mottling * mottle[int(z * step / _MOTTLE_UM) & 127]
            level[z] += share * opacity * (brightness + grain - level[z])
            fade[z] += share * shadow / (stop - start)
            if z >= stop and glow > 0:
                level[z] += opacity * np.exp((stop - z) * step / glow) * max(brightness - level[z], 0)


@kernel
def _clean_bscan(
    layers: np.ndarray,
    bodies: np.ndarray,
    top: np.ndarray,
    loss: np.ndarray,
    step: float,
    mottle: np.ndarray,
    out: np.ndarray,
) -> None:
    fade = np.empty(out.shape[1], np.float32)
    for a in range(len(out)):
        level = out[a]
        _paint_layers(layers[a], top[a], step, mottle[a & 63], level, fade)
        _paint_bodies(bodies[a], top[a], step, mottle[a & 63], level, fade)
        lost = loss[a] + layers[a, 0, 2] * max(top[a] - layers[a, 0, 0], 0)
        for z in range(len(level)):
            value = level[z] - lost - 0.5 * fade[z]
            lost += fade[z]
            # Signal and noise add as powers, which rounds the corner at the floor.
            level[z] = value if value > 0.2 else max(value + 0.2, 0) ** 2 / 0.8


@kernel
def _smear(clean: np.ndarray, drops: np.ndarray) -> None:
    """A beam of some width meets a sloping layer over a range of depths: `drops`, in voxels."""
    depth = clean.shape[1]
    sums = np.zeros(depth + 1, np.float32)
    for a in range(len(clean)):
        reach = int(drops[a] / 2 + 0.25)
        if reach:
            sums[1:] = np.cumsum(clean[a])
            for z in range(depth):
                first, last = max(z - reach, 0), min(z + reach + 1, depth)
                clean[a, z] = (sums[last] - sums[first]) / (last - first)


@kernel
def _expose(
    clean: np.ndarray,
    axial: np.ndarray,
    look: np.ndarray,
    speckle: np.ndarray,
    starts: np.ndarray,
    grain: float,
    out: np.ndarray,
) -> None:
    floor, gain, gamma, floor_noise, tissue_noise, lateral = look
    columns, depth = clean.shape
    reach = len(axial) // 2
    mixed, level = np.empty(depth + 2 * reach, np.float32), np.empty(depth, np.float32)
    fresh = np.sqrt(1 - grain**2)
    for a in range(columns):
        left, right = clean[max(a - 1, 0)], clean[min(a + 1, columns - 1)]
        for z in range(depth):
            mixed[z + reach] = clean[a, z] + lateral * (left[z] + right[z] - 2 * clean[a, z])
        mixed[:reach], mixed[depth + reach :] = mixed[reach], mixed[depth + reach - 1]
        level[:] = 0
        for k in range(len(axial)):
            for z in range(depth):
                level[z] += axial[k] * mixed[z + k]
        noise = 0.0
        for z in range(depth):
            noise = grain * noise + fresh * speckle[starts[a] + z]
            value = level[z] * (1 + (gamma - 1) * 0.8 * (min(level[z], 1) - 1))
            spread = floor_noise + (tissue_noise - floor_noise) * min(1.6 * value, 1)
            out[z, a] = min(max(floor + gain * value + spread * noise + 0.5, 0), 255)


def render(
    tissue: Tissue,
    device: Device,
    top_um: np.ndarray,
    loss: np.ndarray,
    depth: tuple[int, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """A uint8 cube.

    `top_um` is the depth of each A-scan's first voxel, `loss` the brightness that it loses before the eye,
    and `depth` the number and size of its voxels. Voxels coarser than speckle average it.
    """
    voxels, step = depth
    rows, columns = top_um.shape
    sigma = device.blur_um / step
    axial = np.exp(-0.5 * (np.arange(-int(2.5 * sigma + 0.5), int(2.5 * sigma + 0.5) + 1) / sigma) ** 2)
    axial = (axial / axial.sum()).astype(np.float32)
    calm = min(np.sqrt(_SPECKLE_GRAIN_UM / step), 1)
    noise = calm * device.floor_noise, calm * device.tissue_noise
    look = np.array([device.floor, device.gain, device.gamma, *noise, device.lateral_blur], np.float32)
    grain = float(np.exp(-((step / _SPECKLE_GRAIN_UM * 2) ** 2)))
    # Each A-scan reads the speckle from its own place, or two B-scans could match by chance.
    starts = rng.integers(_SPECKLE_SAMPLES - voxels, size=(rows, columns))
    top_um, loss = top_um.astype(np.float32), loss.astype(np.float32)
    cube, clean = np.empty((rows, voxels, columns), np.uint8), np.empty((columns, voxels), np.float32)
    drops = np.abs(np.gradient(tissue.plane - top_um, axis=1)) * device.smear / step
    for b in range(rows):
        _clean_bscan(tissue.layers[b], tissue.bodies[b], top_um[b], loss[b], step, _mottle()[b & 63], clean)
        _smear(clean, drops[b])
        _expose(clean, axial, look, _speckle(), starts[b], grain, cube[b])
    return cube


def with_fold(
    cube: np.ndarray,
    tissue: Tissue,
    device: Device,
    top_um: np.ndarray,
    loss: np.ndarray,
    depth: tuple[int, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """`cube` with what lies above its window mirrored back into it. The other arguments are `render`'s."""
    above = render(tissue, replace(device, floor_noise=0), top_um - depth[0] * depth[1], loss, depth, rng)
    return np.where(above[:, ::-1] > device.floor + 5, np.maximum(cube, above[:, ::-1]), cube)
