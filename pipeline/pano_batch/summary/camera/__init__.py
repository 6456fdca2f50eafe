"""A camera operator: from a video's frames to shots."""
