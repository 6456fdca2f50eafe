"""Ingest against FFmpeg: python benchmarks/ingest.py DATA WORK. It needs the `ffmpeg` program.

Each video is 30 fps: one group of pictures of a panning real panorama, repeated without encoding it again.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np

from clips import filter_graph, lay_out, write_video
from pano_batch import Dataset
from pano_batch.media.cubes import YOUTUBES
from pano_batch.media.layout import Layout
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.pictures import decode_picture, resize
from timing import best_ms, timed, use_one_core

ENCODERS = {
    "H.264": ("libx264", {"preset": "veryfast", "sc_threshold": "0"}),
    "VP9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "32", "b": "0", "row-mt": "1"}),
    "AV1": ("libsvtav1", {"preset": "12"}),
}
# Codec, width, layout, frames between keyframes, seconds, --every.
CASES = [
    ("H.264", 1920, "equirectangular", 60, 600, 5),
    ("H.264", 3840, "equirectangular", 60, 180, 5),
    ("H.264", 3840, "equirectangular", 250, 180, 5),
    ("H.264", 3840, "equirectangular", 250, 600, 5),
    ("H.264", 7680, "equirectangular", 30, 60, 5),
    ("VP9", 3840, "eac", 150, 180, 5),
    ("AV1", 3840, "eac", 150, 180, 5),
    ("AV1", 3840, "eac", 150, 600, 5),
    ("H.264", 3840, "equirectangular", 60, 30, 0.5),
    ("H.264", 3840, "equirectangular", 60, 180, 60),
]


def repeated(clip, path, seconds):
    command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", clip, "-t", str(seconds), "-c", "copy", path]
    subprocess.run(command, check=True)
    return path


def make_video(panorama, work, codec, width, layout, group, seconds):
    clip = work / f"{codec}-{width}-{layout}-{group}.mkv"
    if not clip.exists():
        still, (encoder, options) = resize(panorama, width=width), ENCODERS[codec]
        still = lay_out(still, layout, width, width * 9 // 16) if layout == "eac" else still
        # A cubemap's faces can't pan, so there the picture only sways.
        turns = [min(step % 4, 4 - step % 4) if layout == "eac" else 3 * step for step in range(group)]
        frames = (np.roll(still, turn, axis=1) for turn in turns)
        write_video(clip, frames, fps=30, codec=encoder, options=options | {"g": str(group)})
    return repeated(clip, work / "video.mkv", seconds)


def time_unwrapping(panorama):
    picture = lay_out(panorama, "eac", 3840, 2160)
    planning_ms, plan = best_ms(
        plan_unwrapping, Layout(projection="eac", cube=YOUTUBES), frame_size=(3840, 2160), max_width_px=3840, repeats=1
    )
    frame_ms = best_ms(unwrap, picture, plan, repeats=9)[0]
    print(f"unwrapping 3840×2160 EAC: {frame_ms:.1f} ms, after {planning_ms:.0f} ms once")
    for pixel_format in ("rgb24", "gbrp", "yuv420p"):
        frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(format=pixel_format)
        graph_ms, graph = best_ms(filter_graph, frame, ("v360", "eac:e:w=3840:h=1920"), repeats=1)
        frame_ms = best_ms(lambda graph, frame: (graph.push(frame), graph.pull()), graph, frame, repeats=9)[0]
        print(f"FFmpeg's v360 on {pixel_format}: {frame_ms:.1f} ms, after {graph_ms:.0f} ms once")


def main(data, work):
    work.mkdir(parents=True, exist_ok=True)
    panorama = decode_picture((data / "media/park.jpg").read_bytes())
    time_unwrapping(panorama)
    for *kind, every_s in [] if "--unwrap-only" in sys.argv else CASES:
        video, (codec, width, layout, group, seconds) = make_video(panorama, work, *kind), kind
        shutil.rmtree(work / "out", ignore_errors=True)
        ours_s = timed("ingest", video, "--every", every_s, "--projection", layout, "-d", work / "out").seconds
        filters = f"fps=1/{every_s}" + (",v360=eac:e:w=3840:h=1920" if layout == "eac" else ",scale='min(iw,3840)':-2")
        theirs_s = timed(
            "-v", "error", "-i", video, "-vf", filters, "-q:v", 3, work / "out/%d.jpg", command=["ffmpeg"]
        ).seconds
        counts = f"{Dataset(work / 'out').status()['frames']} / {len(list(work.glob('out/*.jpg')))}"
        case = f"{codec}, {width}, {layout} | {group / 30:.1f} | {seconds} | {every_s}"
        print(f"| {case} | {counts} | {ours_s:.1f} | {theirs_s:.1f} | {theirs_s / ours_s:.1f}× |", flush=True)


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]), Path(sys.argv[2]))
