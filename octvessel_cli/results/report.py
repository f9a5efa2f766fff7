"""``report.html``: one self-contained file that prints on a page."""

import base64
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image
from pydicom import Dataset

from octvessel_cli import wording
from octvessel_cli.measures import definitions
from octvessel_cli.results import canvas, layout, pictures, table
from octvessel_cli.results.bscans import DRAWING_ORDER, SURFACE_COLOURS
from octvessel_cli.results.content import Content

_CURVE_POINTS = 200
_GRID = 1000
"""A B-scan's drawing is this many units high, and as wide as its proportions make it."""


@dataclass(frozen=True)
class _Drawing:
    """One B-scan's outlines, as SVG paths."""

    bscan: int
    surfaces: list[tuple[str, str, str]]
    """The name, what was seen and what was fitted."""
    vessels: str


def write_report(content: Content, folder: Path) -> None:
    """Write the report, with the registered photo if `folder` holds one."""
    document, retina = content.document, content.retina
    height_mm, width_mm = np.multiply(retina.seen.shape, retina.pixel_um) / 1000
    bscan_width = round(_GRID * width_mm * 1000 / (retina.depth * retina.spacing.depth_um))
    page = template("report.html").render(
        document,
        patient=patient_line(content.filing.header),
        labels=content.labels,
        scale_note=wording.describe_correction(content.correction),
        table=table.measurement_table(document),
        caution=table.volume_caution(document),
        width_mm=width_mm,
        height_mm=height_mm,
        images=_images(content, folder),
        legend=pictures.outline_legend(content.arrays),
        central=content.preview.central(retina),
        bscan_size=(bscan_width, _GRID),
        drawings=[_drawing(content, bscan, bscan_width) for bscan in content.preview.bscans],
    )
    (folder / layout.REPORT).write_text(page, encoding="utf-8")


def patient_line(header: Dataset) -> str:
    name = " ".join(str(header.PatientName or "").replace("^", " ").split())
    return ", ".join(filter(None, [name, header.PatientID and f"ID {header.PatientID}"]))


def _images(content: Content, folder: Path) -> dict[str, str]:
    """As data addresses. They are bare, since lettering would shrink with them."""
    arrays = content.arrays
    images = {
        name: Image.fromarray(pictures.enface_grey(arrays[f"enface_{name}"])) for name in layout.ENFACE_TITLES
    }
    images["outlines"] = pictures.outline_layer(arrays, content.labels)
    images["thickness"] = pictures.thickness_image(content.retina)
    encoded = {name: ("png", canvas.png(image)) for name, image in images.items()}
    encoded["bscans"] = ("jpeg", content.preview.jpeg)
    if (folder / layout.PHOTO).is_file() and content.document.get("registration", {}).get("status") == "ok":
        encoded["photo"] = ("png", (folder / layout.PHOTO).read_bytes())
    return {
        name: f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        for name, (kind, data) in encoded.items()
    }


def _drawing(content: Content, bscan: int, width: int) -> _Drawing:
    retina = content.retina
    ascans = retina.seen.shape[1]
    columns = np.linspace(0, ascans - 1, min(ascans, _CURVE_POINTS)).round().astype(int)
    x = (columns + 0.5) * width / ascans

    def points(depths: np.ndarray) -> np.ndarray:
        y = (np.nan_to_num(depths[bscan, columns], nan=-retina.depth) + 0.5) * _GRID / retina.depth
        return np.column_stack([x, y]).round().astype(int)

    surfaces = []
    for name in DRAWING_ORDER:
        curve, fitted = points(getattr(retina.surfaces, name)), retina.surfaces.fitted[name][bscan, columns]
        surfaces.append((name, _path(curve, ~fitted), _path(curve, fitted)))
    depth = content.arrays["vessel_depth"]
    axes = points(depth)[np.isfinite(depth[bscan, columns]) & (not content.failed)]
    return _Drawing(bscan, surfaces, "".join(f"M{x} {y}h0" for x, y in axes.tolist()))


def _path(points: np.ndarray, shown: np.ndarray) -> str:
    """Each run of shown points, on to the next point so that runs join."""
    runs = np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2)
    return "".join(
        "M" + " ".join(map(str, points[start : stop + 1].ravel().tolist())) for start, stop in runs
    )


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("octvessel_cli.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["css"] = lambda colour: "#" + bytes(colour).hex()
    environment.globals.update(
        definitions=definitions,
        wording=wording,
        enface_titles=layout.ENFACE_TITLES,
        surface_colours=SURFACE_COLOURS,
        thickness_colours=pictures.THICKNESS_COLOURS,
        volume_axis=table.VOLUME_AXIS_MM3,
        volume_place=table.volume_place,
    )
    return environment.get_template(name)
