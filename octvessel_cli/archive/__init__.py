"""Batch runs over an archive of scans, and their tables."""
