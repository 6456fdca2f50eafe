"""The short cuts to a frame's crops give what the long way does."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pano_batch.pictures import decode_picture, encode_jpeg
from pano_batch.sphere.views import View, aim, crop, crop_size_px, take
from pano_batch.store.tiles import TiledFrame, encode_tiled, open_frame


@given(width=st.integers(2, 700), height=st.integers(2, 90), seed=st.integers(0, 10**6))
def test_any_part_of_a_frame_is_that_part_of_the_whole(width, height, seed):
    random = np.random.default_rng(seed)
    picture = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    whole, frame = decode_picture(encode_jpeg(picture)), open_frame(encode_tiled(picture))
    assert isinstance(frame, TiledFrame)
    for _ in range(4):
        top, left = random.integers((height, width))
        part = slice(top, top + random.integers(1, 60)), slice(left, left + random.integers(1, 400))
        assert np.array_equal(frame[part], whole[part])


def test_it_is_an_ordinary_jpeg(bay):
    tiled, plain = encode_tiled(bay), encode_jpeg(bay)
    assert np.array_equal(*(np.asarray(Image.open(io.BytesIO(one))) for one in (tiled, plain)))
    assert np.array_equal(open_frame(plain), decode_picture(plain))


def test_a_frame_that_has_lost_a_marker_is_not_cut_by_them(bay):
    assert isinstance(open_frame(encode_tiled(bay).replace(b"\xff\xd3", b"\x11\x11", 1)), np.ndarray)


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), [(0, 0), (179, 20), (-170, -88)])
def test_a_crop_from_tiles_is_the_same(bay, yaw_deg, pitch_deg):
    view, data = View(yaw_deg=yaw_deg, pitch_deg=pitch_deg, hfov_deg=60, vfov_deg=45), encode_tiled(bay)
    assert np.array_equal(take(open_frame(data), view, 512), crop(decode_picture(data), view))


@given(st.floats(-60, 60), st.floats(10, 150), st.floats(10, 150), st.integers(250, 800))
def test_the_grid_moves_no_pixel_of_a_crop(pitch_deg, hfov_deg, vfov_deg, side_px):
    view = View(yaw_deg=0, pitch_deg=pitch_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg)
    places = np.dstack(np.meshgrid(np.arange(720), np.arange(360))).astype(np.float32)
    exact = aim(view, crop_size_px(view, longer_side_px=side_px), height=360, width=720)
    error_deg = np.abs(take(places, view, side_px) - exact.shoot(exact.patch(places))).max() / 2
    assert error_deg < 0.25 * np.degrees(2 * max(view.half_extent) / side_px) + 1 / 64  # remap's own rounding
