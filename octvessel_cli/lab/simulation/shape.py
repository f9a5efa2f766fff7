"""The shape of a simulated retina and nerve head. Heights are micrometres above Bruch's membrane."""

from dataclasses import dataclass

import numpy as np

from octvessel_cli.lab.simulation.fields import Canvas, smoothstep
from octvessel_cli.lab.simulation.trees import FOVEA_UM

MOST_SWELLING_MM3 = 16.5
"""What severity 1 adds to a retina of about 10.5 mm³ over 6 × 6 mm."""


@dataclass(frozen=True, eq=False)
class NerveHead:
    outside_um: np.ndarray
    """Distance beyond the canal's wall; negative within."""
    beyond_rpe_um: np.ndarray
    """The same for the opening, where the RPE ends. In a tilted disc, bare sclera lies between."""
    radius_um: float
    temporal: np.ndarray
    """1 on the side to which the disc tilts, -1 opposite."""
    atrophy: np.ndarray
    """0 to 1: loss of the outer retina and RPE beside the disc."""
    myopia: float


@dataclass(frozen=True, eq=False)
class Shape:
    head: NerveHead
    plane: np.ndarray
    """Depth of Bruch's membrane, carried across the opening."""
    ilm: np.ndarray
    layers: dict[str, np.ndarray]
    """Thicknesses beneath the nerve fibres, from the inside outwards."""
    choroid: np.ndarray
    floor: np.ndarray
    """Within the canal, the height of sclera or lamina beneath the nerve tissue."""
    swelling: np.ndarray


def _nerve_head(c: Canvas, severity: float) -> NerveHead:
    myopia = c.between(0.3, 1) if c.chance(0.42 * (1 - severity) ** 4) else c.between(0, 0.15)
    radius_um = c.between(640, 1000) - myopia * c.between(0, 200)
    angle = np.arctan2(c.y, c.x)
    oval = c.between(0, 0.1) * np.cos(2 * angle + c.between(0, 6.28)) + 0.015 * c.around(3)
    outside = np.hypot(c.x, c.y) - radius_um * (1 + oval)
    temporal = -np.cos(angle + c.between(-0.8, 0.8))
    crescent = c.between(0, 1) ** 3 * 400 * (1 - severity) + myopia * c.between(0, 1) ** 1.5 * 1500
    crescent = crescent * (c.between(0.05, 0.5) + 0.7 * temporal + 0.06 * c.around(4)).clip(0)
    beyond_rpe = outside - crescent
    width = c.between(50, 400) * (0.6 + 0.5 * temporal + 0.15 * c.around(4)) + 12 * c.noise(90)
    atrophy = smoothstep(beyond_rpe - width, 40, -40) * c.between(0.2, 0.9) * c.chance(0.25)
    return NerveHead(outside, beyond_rpe, radius_um, temporal, atrophy, myopia)


def _plane(c: Canvas, head: NerveHead, severity: float) -> np.ndarray:
    x, y = c.x / 1000, c.y / 1000
    r = np.hypot(x, y)
    tilt = (50 + 170 * head.myopia) * (1 - 0.6 * severity)
    depth = tilt * (float(c.rng.normal()) * x + 0.7 * float(c.rng.normal()) * y)
    curve = c.between(-4, 22) * (1 - 0.6 * severity) + head.myopia * c.between(0, 45)
    depth -= curve * (c.between(0.6, 1.2) * x**2 + c.between(0.4, 1.2) * y**2) * 25 / (25 + r**2 / 4)
    depth -= head.myopia * c.between(0, 330) * np.sqrt(r**2 + 0.5)
    depth += (6 + 30 * head.myopia) * c.noise(1700)
    # A tilted disc is a step in the eye's wall, often with a ridge of sclera on its lower side.
    side = head.temporal * np.tanh(r * 1000 / head.radius_um) ** 2
    depth += head.myopia * c.between(-40, 200) * side
    ridge = np.exp(-np.hypot(head.outside_um - c.between(200, 700), 150) / c.between(300, 700))
    depth -= head.myopia * max(c.between(-300, 380), 0) * ridge * side.clip(0)
    # Pressure behind the eye bows the membrane forwards; a normal one dips towards the canal.
    bow = c.between(-20, 70) - np.sqrt(severity) * c.between(0, 130)
    depth += bow * np.exp(-((r / c.between(1.3, 2.2)) ** 2))
    if c.chance(0.3 * np.sqrt(severity)):
        depth += c.between(3, 10) * c.noise(170, stretch=10)
    return depth


def _swelling(c: Canvas, severity: float) -> np.ndarray:
    """A lopsided dome, often with a crater, whose volume follows the severity."""
    width = (950 + 1300 * severity**0.55) * c.between(0.92, 1.1)
    power, crater, crater_um = c.between(2, 3), c.between(0, 0.6) * (1 - 0.7 * severity), c.between(250, 500)
    tall, lean_x, lean_y = c.between(1, 1.2), c.between(-50, 200), c.between(-120, 120)

    def dome(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        r = np.hypot((x - lean_x) * tall, (y - lean_y) / tall)
        return np.exp(-((r / width) ** power)) * (1 - crater * np.exp(-(x**2 + y**2) / crater_um**2))

    field = np.linspace(-2950, 2950, 60)
    height = MOST_SWELLING_MM3 * severity * 1000 / (36 * float(dome(*np.meshgrid(field, field)).mean()))
    return height * dome(c.x, c.y) * (1 + 0.04 * c.noise(550))


def _layers(c: Canvas, to_fovea: np.ndarray, myopia: float) -> dict[str, np.ndarray]:
    macula, pit = np.exp(-((to_fovea / 2300) ** 2)), np.exp(-((to_fovea / c.between(380, 600)) ** 2))
    scale = c.between(0.85, 1.15) - myopia * c.between(0, 0.25)

    def vary(low: float, high: float) -> np.ndarray:
        return scale * c.between(low, high) * (1 + 0.07 * c.noise(700) + 0.04 * c.noise(130))

    return {
        "gcl": vary(14, 30) * (1 + 1.7 * macula) * (1 - pit),
        "ipl": vary(22, 36) * (1 + 0.5 * macula) * (1 - pit),
        "inl": vary(22, 34) * (1 + 0.5 * macula) * (1 - pit),
        "opl": vary(16, 30) * (1 + 0.3 * macula) * (1 - pit),
        "onl": vary(32, 58) * (1 + 0.45 * macula + 0.7 * pit),
        "elm": vary(5, 8),
        "myoid": vary(11, 19),
        "ez": vary(11, 17),
        "segments": vary(7, 17) * (1 + 0.8 * pit),
        "fluid": np.zeros_like(pit),
        "tips": vary(7, 14),
        "gap": vary(0.1, 7) * (1 + macula),
        "rpe": vary(15, 26),
    }


def _nerve_fibres(c: Canvas, head: NerveHead, to_fovea: np.ndarray) -> np.ndarray:
    r = np.maximum(np.hypot(c.x, c.y), head.radius_um)
    arcade = np.abs(np.arctan2(c.y, c.x)) - c.between(1.7, 2.05) - r / 9000
    humps = 0.62 + c.between(0.4, 1.0) * np.exp(-((arcade / 0.6) ** 2))
    humps *= 1 + 0.14 * c.around(6) * smoothstep(head.outside_um, -head.radius_um, 0)
    health = c.between(0.35, 0.8) if c.chance(0.2) else c.between(0.85, 1.35)
    thickness = 95 * health * humps * (1730 / r) ** c.between(0.8, 1.15)
    return thickness * smoothstep(to_fovea, -300, 1800) * (1 + 0.05 * c.noise(160))


def _disturb_outer_retina(c: Canvas, layers: dict[str, np.ndarray], head: NerveHead, severity: float) -> None:
    for name, loss in (("onl", 0.8), ("elm", 1), ("myoid", 1), ("ez", 1), ("segments", 1), ("tips", 1)):
        layers[name] *= 1 - loss * head.atrophy
    layers["rpe"] *= 1 - 0.25 * head.atrophy
    if c.chance(0.03 + 0.4 * severity):
        reach = c.between(400, 1500) * (1 + 0.3 * c.around(2)).clip(0.3)
        layers["fluid"] += c.between(20, 130) * smoothstep(head.beyond_rpe_um, reach, 0)
    if c.chance(0.12):
        layers["rpe"] += c.between(15, 45) * c.spots(12, (60, 180), (1500, 6000))
    if c.chance(0.08):
        layers["onl"] *= 1 + c.between(0.5, 2) * smoothstep(head.outside_um + 400 * c.noise(1500), 1800, 0)


def _cup(c: Canvas, head: NerveHead, severity: float) -> np.ndarray:
    """The share of the way down to the cup's floor."""
    size = head.radius_um * c.between(0.2, 0.85) * (1 - 0.5 * head.myopia * c.between(0, 1))
    r = np.hypot(c.x + c.between(-0.1, 0.3) * (head.radius_um - size), c.y / c.between(0.9, 1.2))
    wall = c.between(0.12, 0.9) * (1 + 0.5 * head.temporal)
    cup = smoothstep(r / size + 0.07 * c.noise(220), 1 + 0.6 * wall, 1 - wall)
    return cup * smoothstep(head.outside_um, 60, -120) * float(np.exp(-14 * severity))


def _taper(c: Canvas, layers: dict[str, np.ndarray], head: NerveHead, severity: float) -> None:
    """The outer layers end with the RPE; the inner ones run on towards the canal."""
    onwards = c.between(0, 0.9)
    inner_edge = onwards * head.outside_um + (1 - onwards) * head.beyond_rpe_um
    inner_um, outer_um = c.between(120, 380) + 450 * severity, c.between(50, 220)
    # Beside the disc, a wedge of nuclei and the bare membrane may outlast the RPE.
    remnants = {"onl": c.between(0, 0.7), "rpe": c.between(0, 0.25)} if c.chance(0.6) else {}
    for name in layers:
        if name in ("gcl", "ipl", "inl", "opl"):
            left = inner_edge / inner_um
        else:
            left = head.beyond_rpe_um / {"rpe": 25.0, "tips": 60.0, "onl": inner_um}.get(name, outer_um)
        kept = np.sqrt(left.clip(0, 1))
        if name in remnants:
            kept = np.maximum(kept, remnants[name] * smoothstep(inner_edge, 0, inner_um))
        layers[name] = layers[name] * kept


def retina_shape(c: Canvas, severity: float) -> Shape:
    """Draw one eye's shape. `severity` runs from 0, no swelling, to 1, about 27 mm³."""
    head = _nerve_head(c, severity)
    to_fovea = np.hypot(c.x + FOVEA_UM, c.y)
    swelling = _swelling(c, severity)
    layers = _layers(c, to_fovea, head.myopia)
    _disturb_outer_retina(c, layers, head, severity)
    ilm = sum(layers.values()) * (
        1 - c.between(0.1, 0.65) * smoothstep(head.beyond_rpe_um, 250, -150) * head.myopia
    )
    ilm = ilm - 0.8 * layers["fluid"] + _nerve_fibres(c, head, to_fovea)
    # The rim thins towards the canal, most on the side of a tilt.
    rim = c.between(0.5, 1.1) - (c.between(0, 0.2) + 0.35 * head.myopia) * head.temporal
    inward = smoothstep(head.outside_um, c.between(250, 700), -150)
    centre = smoothstep(head.outside_um, -100, -head.radius_um * 0.8)
    ilm = ilm * (1 - inward) + inward * (ilm * rim * (1 - centre) + centre * c.between(150, 380))
    ilm += inward * c.between(0, 22) * c.noise(230)
    cup_floor = c.between(-550, 150) * (1 - 0.3 * head.myopia)
    ilm += _cup(c, head, severity) * (cup_floor + 25 * c.noise(260) - ilm) + swelling
    if c.chance(0.7 * np.sqrt(severity)):
        rings = np.sin((np.hypot(c.x, c.y) + 60 * c.noise(900)) * 6.28 / c.between(110, 300))
        ilm += c.between(3, 12) * rings * smoothstep(c.noise(1400), -0.3, 1) * smoothstep(swelling, 10, 90)

    _taper(c, layers, head, severity)
    for name in ("onl", "inl"):
        layers[name] *= 1 + c.between(0, 0.0012) * swelling
    ilm = np.where(head.outside_um > 0, np.maximum(ilm, sum(layers.values()) + 3), ilm)

    choroid = c.between(110, 380) * (1 - 0.8 * head.myopia) * (1 + 0.15 * c.noise(900))
    choroid *= smoothstep(head.beyond_rpe_um, -c.between(100, 400), c.between(300, 1100))
    descent = c.between(0.7, 5) * (1 - 0.6 * head.temporal) * (-head.outside_um).clip(0)
    floor = np.minimum(
        -np.minimum(descent, c.between(200, 520) + 25 * c.noise(250)), ilm - c.between(20, 110)
    )
    floor *= head.outside_um < 0
    return Shape(head, _plane(c, head, severity), ilm, layers, choroid, floor, swelling)
