"""The DICOM objects that we write."""
