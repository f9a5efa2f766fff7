"""The few lines that say how a scan went."""

from pathlib import Path
from typing import Any

from octvessel_cli.results import layout
from octvessel_cli.wording import EYE_TITLES

_HEADLINES = {
    "onh_volume_mm3": ("nerve-head volume", "{:.2f} mm³"),
    "vessel_density": ("vessel density", "{:.3f}"),
    "calibre_um": ("calibre", "{:.0f} µm"),
    "tortuosity": ("tortuosity", "{:.3f}"),
}


def summarise(document: dict[str, Any], paths: tuple[Path, ...]) -> str:
    scan, quality, values = document["scan"], document["quality"], document["measurements"]
    lines = [f"{EYE_TITLES[scan['eye']]}, {scan['date'] or 'date unknown'}: quality {quality['status']}"]
    lines += [f"  {finding['status']}: {finding['message']}" for finding in quality["findings"]]
    lines += [f"  note: {note}" for note in scan["notes"]]
    for name, (words, style) in _HEADLINES.items():
        if name in values:
            lines.append(
                f"  {words:<19}{'not measured' if values[name] is None else style.format(values[name])}"
            )
    lines.append(f"Wrote {' and '.join(map(str, paths))}")
    if layout.REPORT in document.get("files", ()):
        lines.append(f"Open {paths[0] / layout.REPORT}")
    return "\n".join([*lines, f"{document['notice']}."])
