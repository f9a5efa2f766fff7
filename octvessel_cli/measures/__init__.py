"""Measurements and quality checks."""
