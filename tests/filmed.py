"""Making footage for reels, and reading what comes of it."""

from itertools import islice

import av
import numpy as np
import py360convert

from clips import add_sound, write_video
from following import read_cues
from helpers import job

QUICK_VIDEO = {"preset": "ultrafast", "crf": "16", "bf": "2", "g": "15"}
RATE = 48_000


def footage_of(path, pictures, *, fps=10, sound=None, **sound_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if sound is None:
        return write_video(path, pictures, fps=fps, options=QUICK_VIDEO)
    silent = write_video(path.with_name(".silent.mp4"), pictures, fps=fps, options=QUICK_VIDEO)
    return add_sound(silent, path, sound, **sound_options)


def film(source, folder, *options, run=(), size=256):
    """The videos that `reel` makes of it."""
    job("run", source, "--every", 1, "--rois", 3, "--crop-size", 32, *run, "-d", folder)
    job("reel", "-d", folder, "--size", size, *options)
    return videos_in(folder / "reels")


def videos_in(folder):
    return sorted(folder.glob("*.mp4"))


def pictures_of(video, limit=None):
    with av.open(str(video)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in islice(container.decode(video=0), limit)]


def sound_of(video):
    """(2, samples), from time 0 as a player has it."""
    with av.open(str(video)) as container:
        frames = list(container.decode(audio=0))
        assert abs(frames[0].time) < 1e-3
        return np.hstack([frame.to_ndarray() for frame in frames])


def seen_at(panorama, cue, shape):
    """By another renderer."""
    return py360convert.e2p(panorama, (cue["hfov_deg"], cue["vfov_deg"]), cue["yaw_deg"], cue["pitch_deg"], shape[:2])


def cued_pictures(video):
    return list(zip(read_cues(video), pictures_of(video), strict=True))
