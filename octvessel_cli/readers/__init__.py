"""Files in: Cirrus exports and DICOM OPT."""
