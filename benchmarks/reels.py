"""How fast reels are made: python benchmarks/reels.py DATA WORK [speed] [length]

`speed` compares with FFmpeg's v360, which must be on the PATH. `length` takes a video of ten minutes.
"""

import shutil
import sys
import time
from itertools import chain, cycle, islice
from pathlib import Path

import av
import numpy as np

from clips import write_video
from following import read_cues, shots_of
from pano_batch import Dataset
from pano_batch.media.encoding import X264_OPTIONS
from pano_batch.media.playback import open_playback
from pano_batch.media.reading import open_media
from pano_batch.outputs.rendering import Original, render
from pano_batch.settings import Reel
from pano_batch.summary.camera.shots import Shot
from timing import timed, use_one_core

FPS, PAN_DEG_S, FOVS_DEG = 30, 9, (85, 54.5)
SOURCE_OPTIONS = {"preset": "veryfast", "g": "60"}


def frames_of(clip, width):
    with av.open(str(clip)) as container:
        for frame in container.decode(video=0):
            yield frame.reformat(width, width // 2, "rgb24", interpolation="BICUBIC").to_ndarray()


def make_4k(data, path, seconds):
    """Real clips, enlarged. Grain gives the decoder as much to do as a camera's file would."""
    grain = np.random.default_rng(0).integers(5, size=(7, 1920, 3840, 1), dtype=np.uint8)
    clips = (frames_of(data / f"clips/{name}.webm", 3840) for name in cycle(("field_30", "field_40", "cows")))
    frames = (np.minimum(one, 251) + noise for one, noise in zip(chain.from_iterable(clips), cycle(grain)))
    return write_video(path, islice(frames, seconds * FPS), fps=FPS, options=SOURCE_OPTIONS | {"b": "25M"})


def v360_s(clip, seconds, work):
    """Only the yaw changes, which is its cheapest move: it works out its map again for each angle that it is sent."""
    commands = work / "commands.txt"
    commands.write_text("".join(f"{frame / FPS:.4f} v360 yaw {PAN_DEG_S / FPS};\n" for frame in range(seconds * FPS)))
    steps = f"sendcmd=f={commands},v360=e:flat:w=1920:h=1080:h_fov={FOVS_DEG[0]}:v_fov={FOVS_DEG[1]}"
    encoder = [word for name, value in X264_OPTIONS.items() for word in (f"-{name}", value)]
    return timed(
        "-y", "-i", clip, "-vf", steps, "-c:v", "libx264", *encoder, work / "v360.mp4", command=["ffmpeg"]
    ).seconds


def render_s(clip, seconds, work):
    start_s = time.perf_counter()
    with open_media(clip) as media, open_playback(media) as playback:
        yaws_deg = PAN_DEG_S * np.arange(-1, seconds + 2)
        shot = Shot(
            beats=playback.beats, layout=media.layout, fovs_deg=FOVS_DEG, yaws_deg=yaws_deg, pitches_deg=0 * yaws_deg
        )
        original = Original(source_id="", playback=playback, frame_size=media.frame_size, soundtrack=None)
        assert (
            sum(1 for _ in render(original, [shot], Reel(), video=work / "path.mp4", table=work / "path.csv"))
            == seconds * FPS
        )
    return time.perf_counter() - start_s


def fresh_dataset(clip, work):
    shutil.rmtree(work / "dataset", ignore_errors=True)
    timed("run", clip, "-d", work / "dataset")
    return work / "dataset"


def speed(data, work):
    for seconds in (10, 30):
        clip = work / f"4k-{seconds}.mp4"
        if not clip.exists():
            make_4k(data, clip, seconds)
        theirs_s, path_s = v360_s(clip, seconds, work), render_s(clip, seconds, work)
        whole_s = timed("reel", "--whole", "-d", fresh_dataset(clip, work)).seconds
        print(
            f"{seconds} s of 4K: v360 {theirs_s:.1f} s; a given path {path_s:.1f} s, {theirs_s / path_s:.1f}×; ", end=""
        )
        print(f"reel --whole {whole_s:.1f} s, {theirs_s / whole_s:.1f}×")
        print(" ", Dataset(work / "dataset").status()["seconds_by_stage"], flush=True)


def length(data, work):
    edited, long = work / "edited.mp4", work / "long.mp4"
    if not long.exists():
        clips = (frames_of(clip, 1920) for clip in sorted(data.glob("clips/*.webm")))
        write_video(edited, islice(chain.from_iterable(clips), 120 * FPS), fps=FPS, options=SOURCE_OPTIONS)
        timed("-y", "-stream_loop", 4, "-i", edited, "-c", "copy", long, command=["ffmpeg"])
    for clip in (edited, long):
        dataset = fresh_dataset(clip, work)
        for options in ([], ["--whole"]):
            folder = dataset / f"reels{len(options)}"
            cost = timed("reel", "-d", dataset, "-o", folder, "--size", 640, *options, memory=True)
            cues = read_cues(next(folder.glob("*.mp4")))
            print(f"{clip.name} {options}: {len(cues) / FPS:.0f} s in {len(shots_of(cues))} shots; {cost}", flush=True)


if __name__ == "__main__":
    use_one_core()  # for OpenCV and NumPy, as in a worker. The codecs have threads of their own
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[3:] or ("speed", "length"):
        {"speed": speed, "length": length}[name](Path(sys.argv[1]), Path(sys.argv[2]))
