"""Simulated eyes and their scans.

An eye is a function of position on the retina, so one eye can be scanned on any raster, again and again.
Positions are in micrometres from the disc's centre: x to the right, y downwards.
"""
