"""The whole `run` command against the obvious script, side by side: python benchmarks/main_job.py DATA WORK

300 frames at 3840×1920: twelve H.264 clips of one keyframe a second, from the large real panoramas, turned so that
no two frames are alike. `--ours-only` leaves out the obvious script, which takes ten minutes.
"""

import os
import shutil
import sys
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from clips import write_video
from pano_batch import Dataset
from pano_batch.media.colour import to_picture
from pano_batch.pictures import decode_picture, encode_jpeg, resize
from pano_batch.sphere.geometry import pixel_directions, rotation
from pano_batch.sphere.sampling import sample
from timing import best_ms, timed

PANORAMAS = ("park.jpg", "crossing.jpg", "lake.jpg")
CLIPS, FRAMES_A_CLIP, WIDTH = 12, 25, 3840


def make_clips(data, work):
    work.mkdir(parents=True, exist_ok=True)
    paths = [work / f"clip-{number:02d}.mp4" for number in range(CLIPS)]
    for number, path in enumerate(paths):
        if not path.exists():
            panorama = resize(decode_picture((data / "media" / PANORAMAS[number % 3]).read_bytes()), width=WIDTH)
            random = np.random.default_rng(number)
            camera = rotation(pitch_deg=random.uniform(-8, 8), roll_deg=random.uniform(-8, 8))
            tilted = sample(panorama, pixel_directions(WIDTH // 2, WIDTH) @ camera.T)
            frames = (np.roll(tilted, turn, axis=1) for turn in random.choice(WIDTH, FRAMES_A_CLIP, replace=False))
            write_video(path, frames, options={"g": "1", "crf": "23", "preset": "veryfast"})
    return paths


def decode_and_encode(clips):
    """What no method could skip."""
    for path in clips:
        with av.open(str(path)) as container:
            container.streams.video[0].codec_context.thread_count = 1
            reformatter = VideoReformatter()
            for frame in container.decode(video=0):
                encode_jpeg(to_picture(frame, reformatter))


def main(data, work):
    clips, dataset, frames = make_clips(data, work / "clips"), work / "dataset", CLIPS * FRAMES_A_CLIP
    for sources in ([data / "media" / "castle.jpg"], clips):  # the first compiles the kernels, if they aren't yet
        shutil.rmtree(dataset, ignore_errors=True)
        ours_s = timed("run", *sources, "--every", 1, "-d", dataset).seconds
    status = Dataset(dataset).status()
    assert status["frames"] == frames
    crops = Dataset(dataset).table("crops").count_rows()
    assert crops > 3 * frames
    print(f"{frames} frames and {crops} crops on {os.cpu_count()} cores")
    print(f"pano-batch run: {ours_s:.1f} s, {frames / ours_s:.2f} frames/s")
    print(
        "ms a frame:", {stage: round(1000 * total / frames, 1) for stage, total in status["seconds_by_stage"].items()}
    )
    floor_ms = best_ms(decode_and_encode, clips[:3], repeats=1)[0] / (3 * FRAMES_A_CLIP)
    print(
        f"floor: {floor_ms:.1f} ms a frame; the whole is {ours_s * 1000 * os.cpu_count() / frames / floor_ms:.1f}× that"
    )
    if "--ours-only" not in sys.argv:
        script = [sys.executable, str(Path(__file__).with_name("obvious.py"))]
        theirs_s = timed(work / "obvious", *clips, command=script).seconds
        print(f"obvious script: {theirs_s:.1f} s, {frames / theirs_s:.2f} frames/s; ratio {theirs_s / ours_s:.1f}×")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
