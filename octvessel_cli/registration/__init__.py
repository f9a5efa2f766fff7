"""Placing a scan on a fundus photo, or on another visit's scan, by its vessels."""
