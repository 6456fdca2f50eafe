"""How the camera of `reel --whole` follows the subjects of real clips: python benchmarks/following.py DATA WORK [SEED]

Each clip of DATA/clips is turned by a random yaw, and scored against the model-labelled boxes in subjects.csv there.
Strips of each video's frames go to WORK. docs/benchmarks.md defines the scores.
"""

import csv
import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import av
import numpy as np

from clips import write_video
from pano_batch import Dataset
from pano_batch.pictures import decode_map, encode_jpeg
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg
from pano_batch.sphere.views import View
from subjects import HEAD, read_labels
from timing import timed

ONE_CLEAR_SUBJECT = ("bench", "sitar", "steps", "busker", "field_30", "field_40")
ANGLES = ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg")
STRIP_FRAMES = 9


def read_cues(video):
    """The rows of the table beside a video."""
    with video.with_suffix(".csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{name: value if name == "source_id" else float(value) for name, value in row.items()} for row in rows]


def view_of(cue):
    return View(**{name: cue[name] for name in ANGLES})


def shots_of(cues):
    return [list(shot) for _, shot in groupby(cues, lambda cue: cue["shot"])]


def accelerations(cues):
    """In degrees a second a second, of the direction, within shots."""
    found = []
    for shot in (shot for shot in shots_of(cues) if len(shot) > 2):
        times_s, yaws_deg, pitches_deg = ([cue[name] for cue in shot] for name in ("time_s", *ANGLES[:2]))
        angles_deg = np.array([np.unwrap(yaws_deg, period=360), pitches_deg])
        found += list(np.linalg.norm(np.diff(angles_deg, 2), axis=0) / np.mean(np.diff(times_s)) ** 2)
    return np.array(found)


def turn(clip, path, share):
    with av.open(str(clip)) as container:
        track = container.streams.video[0]
        frames = (frame.to_ndarray(format="rgb24") for frame in container.decode(track))
        turned = (np.roll(picture, round(share * track.cctx.width), axis=1) for picture in frames)
        write_video(path, turned, fps=track.guessed_rate, options={"crf": "18", "preset": "ultrafast"})


def is_shown(label, view):
    return label.share_in(view, HEAD) == 1 and label.share_in(view) >= 0.5


def peaks_of(dataset, source):
    """By time: the yaw and pitch of the saliency's peak."""
    rows, peaks = dataset.table("saliency").to_table().to_pylist(), {}
    for row in (row for row in rows if row["source_id"] == source.source_id):
        density = decode_map(row["image"]["bytes"])
        down, across = np.unravel_index(density.argmax(), density.shape)
        peaks[row["time_s"]] = column_yaws_deg(density.shape[1])[across], row_pitches_deg(len(density))[down]
    return peaks


def score(cues, labels_by_time, peaks, turn_deg):
    """For each camera, whether it shows the subject at each labelled second. All have our fields of view."""
    marks = defaultdict(list)
    for time_s, labels in labels_by_time.items():
        if prominent := [one for one in labels if one.is_prominent]:
            largest = max(prominent, key=lambda one: one.size_deg.prod())
            largest = replace(largest, yaw_deg=largest.yaw_deg + turn_deg)
            ours = view_of(min(cues, key=lambda cue: abs(cue["source_time_s"] - time_s)))
            yaw_deg, pitch_deg = peaks[min(peaks, key=lambda one: abs(one - time_s))]
            marks["ours"].append(is_shown(largest, ours))
            marks["fixed"].append(is_shown(largest, replace(ours, yaw_deg=0, pitch_deg=0)))
            marks["peak"].append(is_shown(largest, replace(ours, yaw_deg=yaw_deg, pitch_deg=pitch_deg)))
    return marks


def draw_strips(videos, path):
    strips = []
    for video in videos:
        with av.open(str(video)) as container:
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        strips.append(np.hstack([frames[index] for index in np.linspace(0, len(frames) - 1, STRIP_FRAMES, dtype=int)]))
    path.write_bytes(encode_jpeg(np.vstack(strips)))


def main(data, work, seed):
    shutil.rmtree(work / "dataset", ignore_errors=True)
    (work / "turned").mkdir(parents=True, exist_ok=True)
    clips, labels = (
        sorted(set(data.glob("clips/*")) - set(data.glob("clips/*.csv"))),
        read_labels(data / "clips/subjects.csv"),
    )
    shares = dict(zip((clip.stem for clip in clips), np.random.default_rng(seed).random(len(clips)), strict=True))
    for clip in clips:
        turn(clip, work / f"turned/{clip.stem}.mp4", shares[clip.stem])
    timed("run", work / "turned", "--every", 1, "--exact-times", "-d", work / "dataset")
    dataset = Dataset(work / "dataset")
    for aspect in ("16:9", "9:16"):
        folder, marks, changes = work / "dataset" / aspect.replace(":", "x"), defaultdict(list), []
        timed("reel", "-d", work / "dataset", "-o", folder, "--whole", "--aspect", aspect, "--size", 256)
        for source in dataset.sources:
            cues, name = read_cues(next(folder.glob(f"*{source.source_id}*.mp4"))), source.title
            changes += list(accelerations(cues))
            own = score(cues, labels[name], peaks_of(dataset, source), 360 * shares[name])
            for camera, shown in own.items():
                marks["one clear subject" if name in ONE_CLEAR_SUBJECT else "others", camera] += shown
            is_still = all(len({view_of(cue) for cue in shot}) == 1 for shot in shots_of(cues))
            print(f"  {name}: {sum(own['ours'])}/{len(own['ours'])}, {len(shots_of(cues))} shots", "still" * is_still)
        for (group, camera), shown in sorted(marks.items()):
            print(f"{aspect}, {group}, {camera}: {sum(shown)}/{len(shown)} = {np.mean(shown):.0%}")
        print(f"{aspect}: accelerations {np.percentile(changes, 98):.1f} at 98%, and {max(changes):.1f} at most")
        draw_strips(sorted(folder.glob("*.mp4")), work / f"strips-{folder.name}.jpg")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)
