"""Decoding, sampling, layout detection and unwrapping. Nothing outside knows of other projections."""
