"""How right and how fast raw files are stitched: python benchmarks/stitching.py DATA WORK [fit] [speed] [SEED]

`fit` makes a dual-fisheye clip of each scene that the network for the way up never saw, and reads it with no options.
"""

import sys
from collections import Counter
from pathlib import Path

import av
import numpy as np

from cameras import Rig, agreement_db, any_rig, gopro_tracks, lenses
from clips import filter_graph, write_video
from pano_batch.errors import SourceError
from pano_batch.media.raw.stitching import fisheye_layout, gopro_layout
from pano_batch.media.reading import open_media, read_frames
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.pictures import decode_picture
from pano_batch.saliency.training.upright import is_held_out
from timing import best_ms, use_one_core

LEAST_DB = 25


def outcome_of(path, panorama):
    """A word, and the figure or the reason."""
    try:
        with open_media(path) as media:
            frame = next(read_frames(media, media.stamps))
    except SourceError as error:
        return "skipped", str(error)
    found_db = agreement_db(frame.picture, panorama)
    return "right" if found_db >= LEAST_DB else "WRONG", found_db


def fit(data, work, seed):
    outcomes, figures_db = Counter(), []
    for number, scene in enumerate(filter(is_held_out, sorted(data.glob("scenes/*.jpg")))):
        random, panorama = np.random.default_rng([seed, number]), decode_picture(scene.read_bytes())
        frame = np.hstack(lenses(np.roll(panorama, random.integers(panorama.shape[1]), axis=1), any_rig(random)))
        word, detail = outcome_of(write_video(work / "raw.mp4", [frame], options={"crf": "23"}), panorama)
        outcomes[word] += 1
        if word == "right":
            figures_db.append(detail)
        else:
            print(f"  {word}: {scene.name}: {detail}", flush=True)
    print(dict(outcomes), f"; of the right ones, median {np.median(figures_db):.1f} dB, least {min(figures_db):.1f}")


def speed(data, work, _):
    """To 3840×1920, bilinear. FFmpeg gets the frame as a decoder gives it, and neither blends nor evens out."""
    panorama = decode_picture((data / "media/crossing.jpg").read_bytes())
    fisheyes = np.hstack(lenses(panorama, Rig(gains=(1, 0.9)), side=1920))
    rows = np.vstack(gopro_tracks(panorama, width=4096, height=1344, overlap_px=32))
    cases = [
        ("dual fisheye", fisheyes, lambda: fisheye_layout([fisheyes] * 3, work), "dfisheye:e:ih_fov=195:iv_fov=195"),
        ("GoPro", rows, lambda: gopro_layout([rows] * 3), "eac:e"),
    ]
    for name, frame, judge, options in cases:
        fit_ms, layout = best_ms(judge, repeats=1)
        plan_ms, plan = best_ms(plan_unwrapping, layout, frame_size=frame.shape[1::-1], max_width_px=3840, repeats=1)
        frame_ms, _ = best_ms(unwrap, frame, plan, repeats=9)
        print(f"{name}: fit {fit_ms:.0f} ms, tables {plan_ms:.0f} ms; {frame_ms:.0f} ms a frame")
        for form in ("gbrp", "yuv420p"):
            given = av.VideoFrame.from_ndarray(frame, format="rgb24").reformat(format=form)
            graph = filter_graph(given, ("v360", f"{options}:w={plan.width}:h={plan.width // 2}:interp=linear"))
            rival_ms, _ = best_ms(lambda graph=graph, given=given: (graph.push(given), graph.pull()), repeats=9)
            print(f"  v360 in {form}: {rival_ms:.0f} ms")


if __name__ == "__main__":
    use_one_core()
    data_folder, work_folder, *words = sys.argv[1:]
    for part in [one for one in (fit, speed) if one.__name__ in words] or (fit, speed):
        part(Path(data_folder), Path(work_folder), next((int(word) for word in words if word.isdigit()), 0))
