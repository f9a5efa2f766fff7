"""Scoring models and human tracings, and repeating the papers' experiments."""
