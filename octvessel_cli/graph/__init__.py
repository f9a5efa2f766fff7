"""Optimal-surface search over columns and their neighbours. No anatomy."""
