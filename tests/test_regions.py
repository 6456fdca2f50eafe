import ast
import os
import platform
import subprocess
import sys
from itertools import permutations

import cv2
import numpy as np
import pytest
from demo_clip import THINGS
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, photo
from pano_batch import PanoError, Selection, View, analyze
from pano_batch.pictures import decode_picture
from pano_batch.regions import footprints
from pano_batch.regions.find import find_regions
from pano_batch.regions.observation import Observation
from pano_batch.saliency.models import choose_model
from pano_batch.saliency.perception import load_perceiver
from pano_batch.sphere.geometry import solid_angles
from pano_batch.sphere.views import footprint
from regions import turned_agreement

AREAS = solid_angles(256, 512)


def mask(view):
    return footprint(view, height=256, width=512)


def share_inside(inner, outer):
    return AREAS[inner & outer].sum() / AREAS[inner].sum()


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(10, 120), st.floats(10, 120))
def test_sums_are_over_the_real_footprint(yaw_deg, pitch_deg, hfov_deg, vfov_deg):
    areas = solid_angles(footprints.ROWS, footprints.COLUMNS).astype(np.float32, order="C")
    summed = footprints.sums_inside(np.array([[yaw_deg, pitch_deg, hfov_deg, vfov_deg]]), areas[None])[0, 0]
    exact = np.arcsin(np.sin(np.radians(hfov_deg / 2)) * np.sin(np.radians(vfov_deg / 2))) / np.pi
    assert summed == pytest.approx(exact, rel=0.08)


def test_a_view_inside_another_overlaps_it_wholly():
    overlaps = footprints.overlaps(np.array([[179.0, 0, 60, 60], [-175, 5, 20, 20], [0, 0, 60, 60]]))
    assert overlaps[0, 1:] == pytest.approx([1, 0], abs=0.01)


@pytest.mark.parametrize("name", THINGS)
def test_each_demo_object_comes_out_whole(bay, name):
    thing = THINGS[name]
    core = mask(
        View(
            yaw_deg=thing.yaw_deg,
            pitch_deg=thing.pitch_deg,
            hfov_deg=0.6 * thing.size_deg,
            vfov_deg=0.8 * thing.size_deg,
        )
    )
    assert max(share_inside(core, mask(region)) for region in analyze(bay).regions) > 0.97


@pytest.fixture(scope="module")
def contents(bay):
    return load_perceiver(choose_model("default")).perceive([bay], [None])[0][1]


@settings(max_examples=25)
@given(
    st.integers(0, 99), st.integers(1, 20), st.floats(20, 110), st.sampled_from([None, 1, 16 / 9, 0.5]), st.floats(0, 1)
)
def test_views_are_presentable_with_any_settings(bay, contents, seed, count, fov_deg, aspect, balance):
    density = cv2.resize(np.random.default_rng(seed).random((8, 16), np.float32) ** 4, (256, 128))
    selection = Selection(rois=count, max_fov_deg=fov_deg, aspect=aspect, balance=balance)
    regions = find_regions(Observation(bay, density, contents), selection)
    assert 1 <= len(regions) <= count
    assert [one.worth for one in regions] == sorted((one.worth for one in regions), reverse=True)
    for region in regions:
        width, height = region.half_extent
        assert width / height == pytest.approx(aspect) if aspect else 0.5 <= width / height <= 2
        assert -180 <= region.yaw_deg < 180
        assert 0 < region.worth <= 1
        assert max(region.hfov_deg, region.vfov_deg) <= fov_deg
    assert all(share_inside(one, other) < 0.5 for one, other in permutations(map(mask, regions), 2))


def test_crops_can_be_uniform(bay):
    assert {crop.shape for crop in analyze(bay, Selection(aspect=16 / 9, crop_size_px=640)).crops} == {(360, 640, 3)}


def test_a_logo_at_the_nadir_is_left_out(bay):
    picture = bay.copy()
    picture[-70:] = np.random.default_rng(0).integers(2, size=(7, 32, 3)).repeat(10, 0).repeat(32, 1) * 255
    assert [mask(region)[-30:].any() for region in analyze(picture).regions] == [False] * 5


def test_a_subject_high_in_the_sky_is_found(bay):
    picture = bay.copy()
    balloon = bay[160:260, 365:460]
    picture[70:170, 60:210] = cv2.resize(balloon, (150, 100))
    assert any(mask(region)[55, 67] for region in analyze(picture, Selection(rois=6)).regions)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_blank_frame_has_no_regions(method):
    assert analyze(np.full((256, 512, 3), 90, np.uint8), Selection(method=method)).regions == []


def test_the_published_method_gives_five_boxes(bay):
    regions = analyze(bay, Selection(method="paper")).regions
    assert len(regions) == 5
    assert all((region.hfov_deg * 1024 / 360).is_integer() and region.hfov_deg <= 65 for region in regions)


def test_regions_turn_with_real_panoramas(data):
    pictures = (decode_picture(path.read_bytes()) for path in sorted(data.glob("panoramas/*.jpg"))[::3])
    assert np.mean([turned_agreement(picture) for picture in pictures]) >= 0.85


def test_a_partial_panorama_has_no_region_in_its_empty_part(data):
    analysis = analyze(data / "media/street.mp4")
    assert analysis.regions
    assert all(np.mean(crop.max(axis=2) == 0) < 0.001 for crop in analysis.crops)


def test_the_api_names_what_is_wrong(bay, tmp_path):
    with pytest.raises(PanoError, match="uint8"):
        analyze(bay / 255)
    with pytest.raises(PanoError, match=r"absent\.jpg"):
        analyze(tmp_path / "absent.jpg")
    with pytest.raises(PanoError, match="flat"):
        analyze(photo(tmp_path / "flat.jpg", bay[120:330, 400:830]))
    with pytest.raises(PanoError, match="--balance must be between 0 and 1, not 3"):
        Selection(balance=3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it compiles for an AVX2 processor")
def test_kernels_give_the_same_digits_when_compiled_and_when_loaded(tmp_path):
    code = """if True:
        import numpy as np
        from demo_clip import render
        from pano_batch import Selection, analyze
        random, bay = np.random.default_rng(0), render(width=512)
        for _ in range(20):
            print(analyze(np.roll(bay, random.integers(512), axis=1), Selection(crop_size_px=16)).regions)"""
    # Whether they differ depends on the processor that they are compiled for. This one shows it.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "znver3", "NUMBA_CPU_FEATURES": ""}
    compiled, loaded = (
        subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT / "examples") for _ in range(2)
    )
    assert compiled.count(b"saliency") >= 80
    assert compiled == loaded


def test_no_kernel_is_called_from_compiled_code():
    for path in ROOT.glob("pipeline/pano_batch/regions/*.py"):
        functions = [node for node in ast.parse(path.read_text("utf-8")).body if isinstance(node, ast.FunctionDef)]
        marks = {one: {ast.unparse(mark) for mark in one.decorator_list} for one in functions}
        kernels = {one.name for one in functions if "kernel" in marks[one]}
        for function in (one for one in functions if marks[one] & {"kernel", "helper"}):
            assert not kernels & {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}, function.name
