"""Retinal surfaces and vessels from OCT scans of the optic nerve head."""
