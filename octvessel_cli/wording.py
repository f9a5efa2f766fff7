"""Words that DICOM objects, pictures, the report and the command line must all use alike."""

from octvessel_cli.scan import Eye

RESEARCH_ONLY = "Research use only"
ASSUMED_NOTE = "Superior and inferior are assumed."

EYE_ABBREVIATIONS = {Eye.RIGHT: "OD", Eye.LEFT: "OS", None: "eye unknown"}
EYE_TITLES = {Eye.RIGHT: "Right eye (OD)", Eye.LEFT: "Left eye (OS)", None: "Eye unknown"}
