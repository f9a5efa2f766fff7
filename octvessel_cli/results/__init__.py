"""The result folder and its pictures."""
