"""How often a file's layout is judged rightly: python benchmarks/layouts.py DATA WORK [--tuning]

The figures are counted on files made from `scenes/`. With --tuning they are made from the other panoramas, and from
flat photographs: those are the ones that the thresholds were set on.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from clips import CUBES, LAYOUTS, lay_out, lay_out_cube, tag_photo, tag_video, v360, write_video
from pano_batch.pictures import decode_picture, encode_jpeg, resize

SIZES = [(1280, 720), (1280, 640), (960, 540), (1152, 768), (960, 960)]
SPHERE = LAYOUTS["equirectangular"]
WHOLE_SPHERE_TAGS = {
    f"{area}{side}Pixels": size
    for area in ("FullPano", "CroppedAreaImage")
    for side, size in (("Width", 5760), ("Height", 2880))
}
COMPARED_WIDTH = 128
# Of the panorama's contrast. Compression alone stays below it; EAC taken for a plain cube, or a bar, goes above.
MOST_ERROR, LEAST_CONTRAST = 0.12, 20


@dataclass(frozen=True)
class Case:
    frame: np.ndarray
    layout: tuple[str, str] | None  # None if it must be skipped
    panorama: np.ndarray | None = None  # what it must unwrap to
    is_tagged: bool = False  # as a whole sphere


def in_a_mood(panorama, random):
    """A fifth are dark, and a fifth are plain: soft and low in contrast."""
    mood = random.choice(["usual", "usual", "usual", "dark", "plain"])
    if mood == "dark":
        return (255 * 0.25 * (panorama / 255) ** 1.5).astype(np.uint8)
    if mood == "plain":
        return (cv2.GaussianBlur(panorama, (0, 0), len(panorama) / 256) * 0.4 + 90).astype(np.uint8)
    return panorama


def any_size(random):
    return SIZES[random.integers(len(SIZES))]


def flat_view(panorama, random):
    return lay_out(panorama, "flat", *any_size(random), pitch=random.integers(-15, 15), fov=random.integers(60, 120))


def laid_out(layout, panorama, random):
    panorama = in_a_mood(panorama, random)
    if layout == "flat":
        return Case(flat_view(panorama, random), None)
    if layout == "dual_fisheye":
        return Case(lay_out(panorama, layout, 1280, 640), None)
    return Case(lay_out(panorama, layout, *any_size(random)), LAYOUTS[layout], panorama)


def other_cube(panorama, random):
    name = random.choice([name for name in CUBES if name != "youtube"])
    return Case(lay_out_cube(panorama, name, 320), LAYOUTS["cubemap"], panorama)


def cube_in_youtubes_order(panorama, _):
    return Case(lay_out_cube(panorama, "youtube", 384), LAYOUTS["cubemap"], panorama)


def resized(panorama, random):
    method = random.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR])
    return Case(np.asarray(Image.fromarray(panorama).resize((1920, 960), method)), SPHERE, panorama)


def band(panorama, random, *, is_tagged=False):
    """From 50° to 140° high, with the horizon in it."""
    height = 2 * round(random.uniform(50, 140) / 360 * len(panorama))
    top = np.clip(round(len(panorama) / 2 - random.uniform(0.3, 0.7) * height), 0, len(panorama) - height)
    return Case(panorama[top : top + height], None, is_tagged=is_tagged)


def bars(panorama, random):
    across, down = (2 * random.integers(12, 64) for _ in range(2))
    choices = [(0, 32, 0, 32), (0, down, 0, down), (across, 0, across, 0), (0, 0, 0, down), (0, 0, 2 * down, down)]
    left, top, right, bottom = choices[random.integers(len(choices))]
    frame = np.pad(panorama, ((top, bottom), (left, right), (0, 0)))
    return Case(frame, SPHERE, panorama, is_tagged=random.random() < 0.3)


def reframed(panorama, random):
    """A flat view or a little planet that still has the tags of its source."""
    if random.random() < 0.5:
        return Case(flat_view(panorama, random), None, is_tagged=True)
    width, height = any_size(random)
    planet = v360(panorama, f"e:sg:pitch=-90:d_fov={random.integers(270, 320)}:w={width}:h={height}")
    return Case(planet, None, is_tagged=True)


def by_night(picture, random):
    """Dim, grainy, and lit in the middle alone: black along the left and right borders."""
    across = np.linspace(-1, 1, picture.shape[1])[:, None]
    light = random.uniform(0.25, 0.6) * np.cos(across * np.pi / 2) ** random.uniform(1, 2)
    grain = random.normal(0, 0.7, (*picture.shape[:2], 1))
    return np.clip(255 * light * (picture / 255) ** random.uniform(1, 1.8) + grain, 0, 255).astype(np.uint8)


def night(panorama, random):
    panorama = by_night(panorama, random)
    return Case(panorama, SPHERE, panorama)


KINDS = {layout: partial(laid_out, layout) for layout in LAYOUTS} | {
    "other_cube": other_cube,
    "cube_in_youtubes_order": cube_in_youtubes_order,
    "resized": resized,
    "band": band,
    "band_with_stale_tags": partial(band, is_tagged=True),
    "reframed_with_stale_tags": reframed,
    "bars": bars,
    "night": night,
    "flat_by_night": lambda panorama, random: Case(by_night(flat_view(panorama, random), random), None),
    "flat_photo": lambda panorama, random: Case(flat_view(panorama, random), None),
}
ALWAYS_VIDEO, ALWAYS_PHOTO = set(LAYOUTS), {"resized", "flat_photo", "photograph"}


def photograph(picture, random):
    """Cut to one of the sizes, so that its shape doesn't give it away."""
    width, height = any_size(random)
    scale = min(picture.shape[1] / width, len(picture) / height)
    top = (len(picture) - int(height * scale)) // 2
    return Case(resize(picture[top:][: int(height * scale), : int(width * scale)], width=width, height=height), None)


def save(case, stem, kind, random):
    if kind in ALWAYS_VIDEO or (kind not in ALWAYS_PHOTO and random.random() < 0.5):
        options = {"crf": str(random.integers(22, 33)), "preset": "veryfast"}
        path = write_video(f"{stem}.mp4", [case.frame] * 2, options=options)
        return tag_video(Path(path)) if case.is_tagged else Path(path)
    path, quality = Path(f"{stem}.jpg"), int(random.integers(70, 95))
    if case.is_tagged:
        return tag_photo(path, case.frame, quality=quality, **(WHOLE_SPHERE_TAGS if random.random() < 0.7 else {}))
    path.write_bytes(encode_jpeg(np.ascontiguousarray(case.frame), quality=quality))
    return path


def make_files(data, work, *, tuning):
    """Yields each file's kind, path, layout and small true panorama. Files that are already in `work` are kept."""
    patterns = ("panoramas/*.jpg", "gaze360/images/*.jpg") if tuning else ("scenes/*.jpg",)
    panoramas = sorted(path for pattern in patterns for path in data.glob(pattern))
    wanted = [(source, kind, make) for source in panoramas * (2 if tuning else 1) for kind, make in KINDS.items()]
    if tuning:
        wanted += [(source, "photograph", photograph) for source in sorted(data.glob("gaze2d/**/*.jpg"))[::2]]
    work.mkdir(parents=True, exist_ok=True)
    for number, (source, kind, make) in enumerate(wanted):
        stem = work / f"{source.stem}-{kind}-{number}"
        if not Path(f"{stem}.npz").exists():
            random, picture = np.random.default_rng([tuning, number]), decode_picture(source.read_bytes())
            if kind != "photograph":  # a quarter keep their own seam, with its flaws
                picture = np.roll(resize(picture, width=1024), random.integers(1024) * (random.random() > 0.25), axis=1)
            case = make(picture, random)
            truth = () if case.layout is None else resize(case.panorama, width=COMPARED_WIDTH)
            np.savez(f"{stem}.npz", name=save(case, stem, kind, random).name, layout=case.layout or (), truth=truth)
        with np.load(f"{stem}.npz") as saved:
            yield kind, work / str(saved["name"]), tuple(saved["layout"]), saved["truth"]


def judge(path, layout, truth):
    from pano_batch.media.detection import LayoutError
    from pano_batch.media.losses import Loss
    from pano_batch.media.reading import open_media, read_frames
    from pano_batch.settings import Sampling

    try:
        with open_media(path, Sampling(max_width_px=512)) as media:
            (frame,), found = read_frames(media, media.stamps), media.layout
    except LayoutError as error:
        return "wrongly skipped" if layout else "right", error
    if isinstance(frame, Loss):
        return "wrongly skipped" if layout else "right", frame
    if (found.projection, found.stereo) != layout:
        return "silently wrong", found
    error = np.abs(resize(frame.picture, width=COMPARED_WIDTH).astype(float) - truth).mean()
    is_alike = error < MOST_ERROR * max(truth.std(), LEAST_CONTRAST)
    return "right" if is_alike else "silently wrong", f"{found}, off by {error:.1f} grey levels"


def main(data, work):
    outcomes = defaultdict(Counter)
    for kind, path, layout, truth in make_files(data, work, tuning="--tuning" in sys.argv):
        outcome, detail = judge(path, layout, truth)
        outcomes[kind][outcome] += 1
        if outcome != "right":
            print(f"{path.name}: {outcome}: {detail}")
    for kind, counts in [*outcomes.items(), ("all", sum(outcomes.values(), Counter()))]:
        print(f"{kind}: {dict(counts)}, {counts['right'] / counts.total():.2%} right")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
