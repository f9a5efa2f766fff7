"""B-scan alignment, retinal surfaces, the disc and en-face projections."""
