"""Files as cameras record them: two lenses, which are yet to be stitched."""
