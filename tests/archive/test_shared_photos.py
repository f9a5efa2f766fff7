"""A photo has green lettering over the scanned area, which is looked for in every picture under OUT."""

import base64
import io
import json
import re

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw

from tests.archive.support import batch, table
from tests.builders import save_source, source_opt
from tests.commands.test_register import octvessel
from tests.pacs.peers import Pacs
from tests.photographed import photo_of, save_photo, tree_scan

pytestmark = pytest.mark.usefixtures("tasks")


def add_study(source, **attributes):
    photo = Image.fromarray(photo_of())
    ImageDraw.Draw(photo).text((330, 250), "SAMPLE", "#00ff00", font_size=30, stroke_width=1)
    save_source(source_opt(tree_scan()), source / "scan.dcm")
    return save_photo(source / "photo.dcm", np.asarray(photo), **attributes)


def pictures(path):
    if path.suffix == ".dcm" and (dataset := pydicom.dcmread(path)).get("SamplesPerPixel") == 3:
        yield dataset.pixel_array
    encoded = [path.read_bytes()] if path.suffix in (".png", ".jpg") else []
    if path.suffix == ".html":
        encoded = map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", path.read_bytes()))
    yield from (np.asarray(Image.open(io.BytesIO(data)).convert("RGBA")) for data in encoded)


def lettered(out):
    def shows(rgb):
        return ((rgb[..., 1] > 220) & (rgb[..., 0] < 40) & (rgb[..., 2] < 40)).any()

    return {path.name for path in out.rglob("*") if any(map(shows, pictures(path)))}


def has_photo_arrays(out):
    """The photo's own vessels, in which its lettering can be read."""
    return any(name.startswith("photo_") for path in out.rglob("*.npz") for name in np.load(path).files)


@pytest.mark.parametrize(("flag", "outputs"), [("NO", "default,kit"), ("YES", "default,kit,photo")])
def test_no_pixel_of_a_photo_is_shared_unless_named_and_never_of_a_flagged_one(
    source, out, key, flag, outputs
):
    add_study(source, BurnedInAnnotation=flag)
    batch(source, "--out", out, "--deidentify", key, "--outputs", outputs)
    assert (table(out)[0]["registration"], lettered(out), has_photo_arrays(out)) == ("ok", set(), False)


def test_a_flagged_photo_that_comes_later_is_not_shown(source, out, key, tmp_path):
    add_study(source, BurnedInAnnotation="NO")
    batch(source, "--out", out, "--deidentify", key, "--outputs", "report,photo")
    (page,) = (out / "subjects").iterdir()
    assert (lettered(out), has_photo_arrays(out)) == ({"fundus.png", "report.html", page.name}, True)
    flagged = add_study(source, BurnedInAnnotation="YES", PatientID="")
    octvessel("register", flagged, "--to", out / table(out)[0]["folder"], "--export", "photo")
    assert (lettered(out), has_photo_arrays(out), page.exists()) == (set(), False, True)


def test_a_corrected_result_of_the_first_release_loses_its_photo_and_keeps_its_mask(source, out, key):
    add_study(source)
    batch(source, "--out", out, "--deidentify", key, "--outputs", "report,captures,photo")
    folder = out / table(out)[0]["folder"]
    octvessel("measure", folder, "--mask", folder / "mask.png")
    document = json.loads((folder / "result.json").read_bytes())
    document |= {"uid": document.pop("filing_key"), "outputs": ["captures", "report"]}  # as 0.1.0 has it
    (folder / "result.json").write_text(json.dumps(document))
    assert lettered(out) >= {"fundus.png", "fundus.dcm", "report.html"}
    with Pacs() as pacs:
        assert "photo" in octvessel("send", out, "--to", pacs.address).stderr
    assert len(pacs.stored) == len(list(folder.glob("dicom/*.dcm"))) - 2

    batch(source, "--out", out, "--deidentify", key, "--outputs", "report,captures")
    after = json.loads((folder / "result.json").read_bytes())
    assert (lettered(out), (folder / "report.html").exists()) == (set(), True)
    assert all(after[part] == document[part] for part in ("edit", "measurements", "registration"))
