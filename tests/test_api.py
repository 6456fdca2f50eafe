"""What people type into the Python API."""

import numpy as np
import pytest

import pano_batch
from clips import write_video
from helpers import ROOT, difference, photo
from pano_batch import Dataset, PanoError, Selection, View, analyze, crop

ANGLES = {"yaw_deg": 10, "pitch_deg": 5, "hfov_deg": 60, "vfov_deg": 40}


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64, np.uint8, np.array])
def test_numpys_numbers_serve(bay, kind):
    view = View(**{name: kind(angle) for name, angle in ANGLES.items()})
    assert np.array_equal(crop(bay, view, longer_side_px=np.int64(64)), crop(bay, View(**ANGLES), longer_side_px=64))


def test_an_aspect_may_be_text():
    assert Selection(aspect="16:9") == Selection(aspect=16 / 9) != Selection(aspect="free") == Selection()


@pytest.mark.parametrize(
    "wrong",
    [
        lambda bay: Selection(aspect="wide"),
        lambda bay: Selection(rois="3"),
        lambda bay: Selection(rois=2.5),
        lambda bay: Selection(max_fov_deg="auto"),
        lambda bay: View(**ANGLES | {"pitch_deg": 100}),
        lambda bay: crop(bay.astype(int), View(**ANGLES)),
        lambda bay: crop(bay, View(**ANGLES), longer_side_px=0),
        lambda bay: analyze(bay, time_s=3),
    ],
)
def test_a_wrong_call_raises_our_error(bay, wrong):
    with pytest.raises(PanoError):
        wrong(bay)


def test_a_source_may_be_given_by_its_id():
    dataset = Dataset(ROOT / "tests/released/format-1/dataset")
    row = next(row for row in dataset.sources if row.status == "summarized")
    assert dataset.highlights(row.source_id) == dataset.highlights(row) != []
    assert list(dataset.crops(row.source_id)) == list(dataset.crops(row))
    for read in (dataset.highlights, dataset.crops):
        with pytest.raises(PanoError, match="no such source"):
            read("0" * 16)


def test_a_video_is_taken_after_its_fade_in_or_at_the_time_given(tmp_path, bay):
    pictures = [(bay * share).astype(np.uint8) for share in (0, 0, 0.3, 0.6, 1, 1)] + [bay[:, ::-1]] * 4
    video = write_video(tmp_path / "a.mp4", pictures, fps=2)
    first, later = analyze(video), analyze(video, time_s=np.float64(3.5))
    assert (first.time_s, later.time_s, analyze(write_video(tmp_path / "b.mp4", pictures[4:], fps=2)).time_s) == (
        2,
        3.5,
        0,
    )
    assert first.regions
    assert difference(later.panorama, bay[:, ::-1]) < 4
    for path, time_s in ((video, 60), (video, -1), (photo(tmp_path / "a.jpg", bay), 1)):
        with pytest.raises(PanoError, match=r"time_s|at 60 s"):
            analyze(path, time_s=time_s)


@pytest.mark.parametrize("name", pano_batch.__all__)
def test_each_public_name_has_a_docstring(name):
    assert not getattr(pano_batch, name).__doc__.startswith(f"{name}(")
