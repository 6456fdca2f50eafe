"""How often the layout of an untagged, compressed clip is judged rightly: python benchmarks/layouts.py DATA WORK

The thresholds were set on the first panorama of every three. The figures are counted on the others.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from clips import LAYOUTS, lay_out, write_video
from pano_batch.pictures import decode_picture

SIZES = [(1280, 720), (1280, 640), (960, 540), (1152, 768), (960, 960)]


def make_clips(data, work, *, tuning):
    """Yields each clip's path and layout. A fifth are dark, and a fifth are plain: soft and low in contrast."""
    import cv2

    panoramas = sorted([*data.glob("panoramas/*.jpg"), *data.glob("gaze360/images/*.jpg")])
    work.mkdir(parents=True, exist_ok=True)
    for number, source in enumerate(panoramas):
        if (number % 3 == 0) != tuning:
            continue
        for position, layout in enumerate(LAYOUTS):
            random = np.random.default_rng([number, position])
            mood = random.choice(["usual", "usual", "usual", "dark", "plain"])
            path = work / f"{source.stem}-{layout}-{mood}.mp4"
            if not path.exists():
                panorama = decode_picture(source.read_bytes())
                if mood == "dark":
                    panorama = (255 * 0.25 * (panorama / 255) ** 1.5).astype(np.uint8)
                if mood == "plain":
                    panorama = (cv2.GaussianBlur(panorama, (0, 0), len(panorama) / 256) * 0.4 + 90).astype(np.uint8)
                size = (1280, 640) if layout == "dual_fisheye" else SIZES[random.integers(len(SIZES))]
                angles = {
                    "yaw": random.integers(-180, 180),
                    "pitch": random.integers(-15, 15),
                    "fov": random.integers(60, 120),
                }
                frame = lay_out(panorama, layout, *size, **angles)
                write_video(path, [frame] * 2, options={"crf": str(random.integers(22, 33)), "preset": "veryfast"})
            yield path, layout


def main(data, work):
    from pano_batch.media.detection import LayoutError
    from pano_batch.media.reading import open_media

    outcomes = Counter()
    for path, layout in make_clips(data, work, tuning="--tuning" in sys.argv):
        usable = layout not in ("flat", "dual_fisheye")
        try:
            with open_media(path) as media:
                found = media.unwrapping.layout
            outcome, detail = (
                "right" if (found.projection, found.stereo) == LAYOUTS[layout] else "silently wrong",
                found,
            )
        except LayoutError as error:
            outcome, detail = "wrongly skipped" if usable else "right", error
            if not usable and error.projection != layout:
                outcomes["right, but skipped under another name"] += 1
        outcomes.update([outcome, "clips"])
        if outcome != "right":
            print(f"{path.name}: {outcome}: {detail}")
    print(dict(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
