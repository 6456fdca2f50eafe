"""Geometry: directions, views, rotation and solid angle."""
