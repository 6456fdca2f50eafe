"""Regions of interest: Selective Search, Salient-IoU and framing."""
