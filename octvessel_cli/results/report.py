"""``report.html``: one self-contained file. It is made from the folder alone, so it can be made again."""

import base64
from functools import cache
from pathlib import Path

import jinja2

from octvessel_cli.results import layout
from octvessel_cli.results.document import Document
from octvessel_cli.wording import EYE_TITLES


def write_report(document: Document, folder: Path) -> None:
    """Write the report on `document` and the pictures that `folder` already holds."""

    def embed(name: str) -> str:
        return "data:image/png;base64," + base64.b64encode((folder / name).read_bytes()).decode()

    page = _template().render(document, eye=EYE_TITLES[document["scan"]["eye"]], layout=layout, embed=embed)
    (folder / layout.REPORT).write_text(page, encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("octvessel_cli.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")
