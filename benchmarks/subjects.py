"""How views and highlights frame the subjects of real clips: python benchmarks/subjects.py DATA WORK

Scores them against the model-labelled boxes in DATA/clips/subjects.csv, and writes contact sheets of the highlights
of DATA/clips and DATA/media to WORK, in three shapes. docs/benchmarks.md defines the scores.
"""

import csv
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pano_batch import Dataset
from pano_batch.outputs.sheets import contact_sheet
from pano_batch.pictures import encode_jpeg
from pano_batch.sphere.geometry import to_directions
from pano_batch.store.reading import region_of
from timing import timed

_GRID = np.mgrid[-1:1:21j, -1:1:21j].reshape(2, -1)
_BODY, HEAD = _GRID[:, (_GRID**2).sum(axis=0) <= 1], np.array([[0], [0.85]])
_NEAREST_LABEL_S = 0.6


@dataclass(frozen=True)
class Label:
    kind: str
    score: float
    yaw_deg: float
    pitch_deg: float
    width_deg: float
    height_deg: float

    @property
    def size_deg(self):
        return np.array([self.width_deg * np.cos(np.radians(self.pitch_deg)), self.height_deg])

    @property
    def is_prominent(self):
        return self.score >= 0.9 and 15 <= self.size_deg.max() <= 110 and self.pitch_deg > -45

    def share_in(self, view, points=_BODY):
        pitches_deg = self.pitch_deg + points[1] * self.height_deg / 2
        right, up, ahead = (to_directions(self.yaw_deg + points[0] * self.width_deg / 2, pitches_deg) @ view.camera).T
        inside = (np.abs(right) <= ahead * view.half_extent[0]) & (np.abs(up) <= ahead * view.half_extent[1])
        return np.average(inside, weights=np.cos(np.radians(pitches_deg)) + 1e-9)

    def spans(self, view):
        return self.size_deg / (view.hfov_deg, view.vfov_deg)

    def is_held_by(self, view):
        return self.spans(view).max() >= 0.25 and self.share_in(view) >= 0.85 and self.share_in(view, HEAD) == 1

    def is_a_piece_in(self, view):
        share = self.share_in(view)
        is_noticeable = share * self.spans(view).prod() * np.pi / 4 >= 0.05
        return is_noticeable and (share < 0.5 or not self.share_in(view, HEAD))


def read_labels(path):
    """By the stem of the clip's name, then by time."""
    labels = defaultdict(lambda: defaultdict(list))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            stem, time_s, kind = Path(row.pop("file")).stem, float(row.pop("time_s")), row.pop("kind")
            labels[stem][time_s].append(Label(kind, **{name: float(value) for name, value in row.items()}))
    return labels


def score_source(dataset, source, labels_by_time):
    """For each score, whether each frame, view or highlight meets it."""
    marks, rois, starring = defaultdict(list), dataset.read(source, "rois"), []
    highlights = {(one["frame_index"], one["rank"]) for one in dataset.read(source, "summaries")}
    for frame in dataset.table("saliency").to_table(["source_id", "frame_index", "time_s"]).to_pylist():
        time_s = min(labels_by_time, key=lambda one: abs(one - frame["time_s"]), default=np.inf)
        if frame["source_id"] != source.source_id or abs(time_s - frame["time_s"]) > _NEAREST_LABEL_S:
            continue
        labels, views = labels_by_time[time_s], [region_of(r) for r in rois if r["frame_index"] == frame["frame_index"]]
        best = [view for rank, view in enumerate(views) if (frame["frame_index"], rank) in highlights]
        if prominent := [one for one in labels if one.is_prominent]:
            largest = max(prominent, key=lambda one: one.size_deg.prod())
            marks["held"].append(any(map(largest.is_held_by, views)))
            marks["first"].append(any(one.is_held_by(view) for one in prominent for view in views[:1]))
            starring.append(any(map(largest.is_held_by, best)))
        for view in views:
            marks["pieces"].append(any(one.kind == "person" and one.is_a_piece_in(view) for one in prominent))
            marks["bare"].append(abs(view.pitch_deg) > 25 and not any(one.is_held_by(view) for one in labels))
            marks["highlight_bare"] += marks["bare"][-1:] * (view in best)
    return marks | {"starring": [any(starring)] * bool(starring)}


def score_dataset(path, labels_path):
    dataset, labels, marks = Dataset(path), read_labels(labels_path), defaultdict(list)
    for source in dataset.sources:
        for name, values in score_source(dataset, source, labels[Path(source.source).stem]).items():
            marks[name] += values
    return {name: round(float(np.mean(values)), 3) for name, values in marks.items()}


def draw_highlights(path):
    dataset = Dataset(path)
    crops = [
        (row, crop) for row in sorted(dataset.sources, key=lambda row: row.source) for crop in dataset.highlights(row)
    ]
    captions = [f"{row.title[:8]} {crop.time_s:.0f}s {crop.region.worth:.2f}" for row, crop in crops]
    sheet = contact_sheet([crop.picture for _, crop in crops], captions, columns=8, cell_px=(240, 240))
    path.with_suffix(".jpg").write_bytes(encode_jpeg(sheet))


def main(data, work):
    # Without the charts, and the two that have no layout which can be unwrapped.
    media = [
        path
        for path in data.glob("media/*.*")
        if not path.match("*.csv") and path.stem not in ("chart_b", "chart_c", "sweep", "raw_street")
    ]
    for name, sources in (("clips", [data / "clips"]), ("media", media)):
        for aspect in ("free", "16:9", "9:16"):
            dataset = work / f"{name}-{aspect.replace(':', 'x')}"
            timed("run", *sources, "--every", 2, "--aspect", aspect, "-d", dataset)
            draw_highlights(dataset)
            if name == "clips":
                print(aspect, score_dataset(dataset, data / "clips/subjects.csv"), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
