import os
import struct

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clips import write_video
from helpers import EQUIRECTANGULAR, difference, ingest, job, photo, read, rows
from inline import Inline
from pano_batch.errors import SourceError
from pano_batch.media.timing import Stamp, by_keyframe, choose_frames
from pano_batch.settings import Hints, Sampling
from pano_batch.stages.sample import _batches

CODECS = {
    "h264.mp4": {"options": {"g": "25", "sc_threshold": "0"}},
    "open-gop.mkv": {"options": {"x264-params": "keyint=25:scenecut=0:open-gop=1:bframes=3:b-adapt=0"}},
    "h264.ts": {"options": {"g": "25"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"g": "25", "b": "2M"}},
    "b-frames.avi": {"codec": "mpeg4", "options": {"g": "25", "b": "2M", "bf": "2"}},
    "h264.avi": {"options": {"g": "25", "sc_threshold": "0"}},
    "mpeg2.vob": {"codec": "mpeg2video", "options": {"g": "12", "b": "2M", "bf": "2"}},
    "h264.3gp": {"options": {"g": "25"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=25:log-level=none"}},
    "hevc10.mov": {
        "codec": "libx265",
        "pixel_format": "yuv420p10le",
        "options": {"x265-params": "keyint=25:log-level=none"},
    },
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "25", "cpu-used": "8"}},
    "av1.mp4": {"codec": "libsvtav1", "options": {"g": "25", "preset": "12"}},
}


def numbered(count):
    """Each frame shows its number in binary."""
    for number in range(count):
        yield np.tile((255 * (number >> np.arange(8) & 1)).astype(np.uint8).repeat(32)[None, :, None], (128, 1, 3))


def number_of(frame):
    return int((frame[len(frame) // 2, 16::32, 1] > 127) @ (1 << np.arange(8)))


def plain_yuv(planes, pixel_format, dtype):
    return av.VideoFrame.from_ndarray(
        np.stack([np.full((720, 1280), value, dtype) for value in planes]), format=pixel_format
    )


@pytest.mark.parametrize("name", CODECS)
@pytest.mark.parametrize(
    "sampling", [Sampling(every_s=0.7, exact_times=True), Sampling(every_s=2), Sampling(every_s=0.01)]
)
def test_each_frame_is_the_one_at_its_time(tmp_path, name, sampling):
    _, times_s, frames = read(
        write_video(tmp_path / name, numbered(80), fps=10, **CODECS[name]), sampling, EQUIRECTANGULAR
    )
    assert [number_of(frame) for frame in frames] == [round(time_s * 10) for time_s in times_s]
    if sampling.every_s == 2:
        assert np.abs(np.subtract(times_s, [0, 2, 4, 6])).max() <= 1
    else:
        assert times_s == pytest.approx(np.arange(0, 8, max(sampling.every_s, 0.1)))


def test_keyframes_nearby_are_preferred(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(120), fps=10, options={"g": "42", "sc_threshold": "0"})
    assert read(path, hints=EQUIRECTANGULAR)[1] == [0, 4.2, 8.4]
    assert read(path, Sampling(exact_times=True), EQUIRECTANGULAR)[1] == [0, 5, 10]


def test_variable_frame_rate_and_a_late_start(tmp_path):
    times_s = [100 + time_s for time_s in (0, 0.1, 0.2, 0.3, 0.9, 1.2, 4.05, 4.1, 5.0)]
    path = write_video(tmp_path / "a.mkv", numbered(len(times_s)), times_s=times_s, fps=10)
    _, found_s, frames = read(path, Sampling(every_s=1, exact_times=True), EQUIRECTANGULAR)
    assert found_s == pytest.approx([0, 0.9, 4.05, 5])
    assert list(map(number_of, frames)) == [0, 4, 6, 8]


def test_a_clip_keeps_to_its_times(bay_clip):
    assert read(bay_clip, Sampling(every_s=4), Hints(start_s=11, end_s=20))[1] == [11, 15, 19]
    with pytest.raises(SourceError, match="no frames within the clip"):
        read(bay_clip, hints=Hints(start_s=100))


@given(st.lists(st.tuples(st.integers(1, 3000), st.booleans()), min_size=1), st.floats(0.05, 10), st.booleans())
def test_chosen_frames_are_distinct_and_near_wanted_times(steps, every_s, exact):
    ticks = np.cumsum([0, *(step for step, _ in steps)]).tolist()
    stamps = [Stamp(tick / 1000, tick, tick if is_key else -1) for tick, (_, is_key) in zip(ticks, steps, strict=False)]
    slots = [
        int(stamp.time_s / every_s + 0.5)
        for stamp in choose_frames(stamps, Sampling(every_s=every_s, exact_times=exact))
    ]
    wanted = sorted({int(stamp.time_s / every_s + 0.5) for stamp in stamps})
    assert slots == [slot for slot in wanted if slot * every_s <= stamps[-1].time_s + 1e-4]


@pytest.mark.parametrize(("matrix", "yuv"), [(1, (63, 102, 240)), (6, (81, 90, 240)), (2, (63, 102, 240))])
def test_red_is_red_under_each_matrix(tmp_path, matrix, yuv):
    def tag(stream):
        stream.codec_context.colorspace = matrix

    path = write_video(tmp_path / "a.mp4", [plain_yuv(yuv, "yuv444p", np.uint8)], pixel_format="yuv444p", prepare=tag)
    assert read(path, hints=EQUIRECTANGULAR)[2][0][9, 9].tolist() == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize(
    ("transfer", "signal", "shown"), [(16, 0.58, 245), (16, 0.38, 108), (16, 0, 0), (18, 0.75, 245), (18, 0.38, 108)]
)
def test_hdr_white_and_grey_come_out_as_in_sdr(tmp_path, transfer, signal, shown):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_primaries, stream.codec_context.color_trc = (
            9,
            9,
            transfer,
        )

    frame = av.VideoFrame(256, 128, "yuv420p10le")
    for plane, value in zip(frame.planes, (round(64 + 876 * signal), 512, 512), strict=True):
        plane.update(np.full(plane.buffer_size // 2, value, np.uint16))
    path = write_video(tmp_path / "a.mp4", [frame], pixel_format="yuv420p10le", prepare=tag)
    assert read(path, hints=EQUIRECTANGULAR)[2][0][9, 9].tolist() == pytest.approx([shown] * 3, abs=4)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_display_rotation_comes_first(tmp_path, bay, turns):
    path = write_video(
        tmp_path / "a.mp4", [np.rot90(bay, -turns)], prepare=lambda stream: stream.set_display_rotation(90 * turns)
    )
    assert difference(read(path)[2][0], bay) < 4


@pytest.mark.parametrize(
    ("matrix", "stored"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda picture: picture.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda picture: picture.swapaxes(0, 1)[::-1, ::-1]),
        ((0, 0, 0, 0), np.asarray),
    ],
)
def test_a_display_matrix_that_mirrors_or_is_empty(tmp_path, bay, matrix, stored):
    path, (a, b, c, d) = write_video(tmp_path / "a.mp4", [stored(bay)]), (value << 16 for value in matrix)
    data = bytearray(path.read_bytes())
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, any(matrix) << 30)
    path.write_bytes(data)
    assert difference(read(path)[2][0], bay) < 4


@pytest.mark.parametrize("suffix", ["ts", "mpg"])
@pytest.mark.parametrize("second_start_s", [0, 1000])
def test_a_clock_that_starts_again_or_leaps(tmp_path, suffix, second_start_s):
    frames, codec = list(numbered(100)), "libx264" if suffix == "ts" else "mpeg2video"
    parts = [
        write_video(
            tmp_path / f"{start}.{suffix}",
            frames[start : start + 50],
            fps=10,
            codec=codec,
            options={"g": "15", "b": "2M"},
            first_number=10 * clock_s,
        ).read_bytes()
        for start, clock_s in ((0, 0), (50, second_start_s))
    ]
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))
    _, times_s, found = read(path, Sampling(every_s=0.7, exact_times=True), EQUIRECTANGULAR)
    assert times_s == pytest.approx(np.arange(0, 10, 0.7))
    assert list(map(number_of, found)) == list(range(0, 100, 7))
    assert ingest(tmp_path / "set", path, "--projection", "equirectangular").duration_s == pytest.approx(10)


@pytest.mark.parametrize(
    ("zeroed", "kept", "note"),
    [
        (
            [17],
            [*range(17), *range(18, 40)],
            "the frame at 17 s: lost to damage in the file; 2 frames between 18 and 19 s: kept",
        ),
        ([0], [*range(10, 40)], "from 0 to 10 s: there is no keyframe"),
        ([0, 10, 20, 30], [], "no frames that can be decoded"),
    ],
)
def test_a_bad_packet_costs_only_its_own_frames(tmp_path, zeroed, kept, note):
    path = write_video(tmp_path / "a.mp4", numbered(40), options={"g": "10", "sc_threshold": "0", "bf": "0"})
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = list(container.demux())
    for packet in (packets[number] for number in zeroed):
        data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    said = job(
        "ingest",
        path,
        "--every",
        1,
        "--projection",
        "equirectangular",
        "-d",
        tmp_path / "set",
        status=0 if kept else 1,
        on=Inline(cpus=2),
    )
    (source,) = rows(tmp_path / "set", "sources")
    assert note in (source["left_out"] or source["reason"])
    assert note in said
    assert [(row["frame_index"], row["time_s"]) for row in rows(tmp_path / "set", "frames")] == list(enumerate(kept))


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_parts_that_are_joined_in_a_container_with_an_index(tmp_path, suffix):
    frames, parts = list(numbered(90)), []
    muxing = {"movflags": "frag_keyframe+empty_moov+skip_trailer"} if suffix == "mp4" else {"live": "1"}
    for start in (0, 30, 60):
        options = {"g": "10", "sc_threshold": "0"}
        data = write_video(
            tmp_path / f"a.{suffix}", frames[start : start + 30], fps=10, options=options, muxing=muxing
        ).read_bytes()
        parts.append(data[data.index(b"moof") - 4 :] if start and suffix == "mp4" else data)
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))
    _, times_s, found = read(path, Sampling(every_s=0.7, exact_times=True), EQUIRECTANGULAR)
    readable = 30 if suffix == "mp4" else 90
    assert times_s == pytest.approx(np.arange(0, readable, 7) / 10)
    assert list(map(number_of, found)) == list(range(0, readable, 7))
    left_out = ingest(tmp_path / "set", path, "--projection", "equirectangular").left_out
    assert left_out == ("from 3 s on: its clock starts again, which FFmpeg can't follow" if suffix == "mp4" else None)


def test_packed_xvid_in_matroska(data, tmp_path):
    with (
        av.open(str(data / "edges/xvid.avi"), options={"fflags": "+genpts"}) as source,
        av.open(str(tmp_path / "a.mkv"), "w") as target,
    ):
        track = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda one: one.size, source.demux()):
            packet.stream = track
            target.mux(packet)
    assert read(tmp_path / "a.mkv", Sampling(every_s=1))[1] == pytest.approx(range(11))


def test_a_video_that_is_cut_short_keeps_what_it_holds(tmp_path, bay):
    path = write_video(tmp_path / "a.mkv", [np.roll(bay, 9 * turn, 1) for turn in range(12)], options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 13 // 24])
    row = ingest(tmp_path / "set", path, "--every", 1)
    assert (row.status, row.frame_count, row.left_out) == (
        "ingested",
        6,
        "from 6 to 12 s: the file is cut short",
    )


def test_a_jpeg_without_its_end_marker(tmp_path, bay):
    path = photo(tmp_path / "a.jpg", bay)
    whole = read(path)[2][0]
    path.write_bytes(path.read_bytes()[:-2])
    assert np.array_equal(read(path)[2][0], whole)


def write_exr(path, light):
    encoder = av.CodecContext.create("exr", "w")
    frame = av.VideoFrame.from_ndarray(light, format="gbrpf32le")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = frame.width, frame.height, "gbrpf32le", 1
    encoder.options = {"format": "half" if "half" in path.name else "float"}
    path.write_bytes(bytes(encoder.encode(frame)[0]))


@pytest.mark.parametrize("name", ["half.exr", "float.exr", "a.hdr"])
def test_linear_light_in_any_unit_is_tone_mapped(tmp_path, bay, name):
    path, frames = tmp_path / name, []
    for unit in (0.05, 300):
        light = (unit * (bay / 255) ** 2.4).astype(np.float32)
        cv2.imwrite(str(path), light[..., ::-1]) if name.endswith("hdr") else write_exr(path, light)
        frames += read(path)[2]
    assert difference(*frames) < 1
    assert np.corrcoef(frames[0].ravel(), bay.ravel())[0, 1] > 0.99
    assert 100 < frames[0].mean() < 160
    assert "--max-megapixels" in ingest(tmp_path / "set", path, "--max-megapixels", 0.1).reason


@pytest.mark.parametrize("gamma", [1, 2.4])
def test_an_ordinary_picture_that_was_converted_looks_as_it_did(tmp_path, bay, gamma):
    write_exr(tmp_path / "a.exr", ((bay / 255) ** gamma).astype(np.float32))
    assert difference(read(tmp_path / "a.exr")[2][0], bay) < 1


@pytest.mark.parametrize("hints", [Hints(), EQUIRECTANGULAR])
def test_a_photo_in_tiles_is_read_whole(tmp_path, bay, hints):
    pillow_heif.from_pillow(Image.fromarray(bay)).save(tmp_path / "a.heic", quality=90, tile_size=256)
    assert b"grid" in (tmp_path / "a.heic").read_bytes()[:2000]
    assert difference(read(tmp_path / "a.heic", hints=hints)[2][0], bay) < 3


@pytest.mark.parametrize(("suffix", "form"), [("avif", "AVIF"), ("bmp", "BMP"), ("jfif", "JPEG"), ("jp2", "JPEG2000")])
def test_other_photos_in_a_folder(tmp_path, bay, suffix, form):
    (tmp_path / "in").mkdir()
    Image.fromarray(bay).save(tmp_path / f"in/a.{suffix}", form)
    assert ingest(tmp_path / "set", tmp_path / "in").status == "ingested"


def test_a_raw_photos_thumbnail_is_not_taken_for_it(tmp_path, bay):
    Image.fromarray(bay).save(tmp_path / "a.tif", tiffinfo={50706: b"\1\4\0\0"})
    row = ingest(tmp_path / "set", tmp_path / "a.tif")
    assert (row.status, "DNG" in row.reason) == ("skipped", True)


def test_odd_sizes_and_pixels_that_are_not_square(tmp_path, bay):
    squeezed = np.asarray(Image.fromarray(bay).resize((767, 511)))
    assert difference(read(write_video(tmp_path / "a.webm", [squeezed], codec="libvpx-vp9"))[2][0], bay, width=256) < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
def test_photos_are_turned_by_exif(tmp_path, bay, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(bay)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert difference(read(tmp_path / f"a.{suffix}")[2][0], bay) < 3


@pytest.mark.parametrize("mode", ["RGBA", "P", "L", "I;16", "CMYK"])
def test_photos_in_other_modes(tmp_path, bay, mode):
    grey = np.asarray(Image.fromarray(bay).convert("L"))
    image = Image.fromarray(grey.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.tif")
    assert difference(read(tmp_path / "a.tif")[2][0][..., 1], grey) < 2


def test_bad_files_get_a_reason(tmp_path, bay, bay_clip):
    Image.fromarray(bay).save(tmp_path / "whole.jpg")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{bay_clip}\n#EXT-X-ENDLIST\n".encode()
    for name, contents, reason in [
        ("empty.mp4", b"", "not a video or photo"),
        ("page.mp4", b"<html>" * 99, "not a video or photo"),
        ("playlist.mp4", playlist, "not a video or photo"),
        ("no-index.mp4", bay_clip.read_bytes()[:20_000], "not a video or photo"),
        ("half.heic", b"\0\0\0\x18ftypheic" + bytes(99), "HEIC"),
        ("half.exr", b"v/1\1" + bytes(99), "damaged"),
        ("half.jpg", (tmp_path / "whole.jpg").read_bytes()[:9000], "truncated"),
    ]:
        (tmp_path / name).write_bytes(contents)
        row = ingest(tmp_path / "dataset", tmp_path / name)
        assert (row.status, row.frame_count) == ("failed", 0)
        assert reason in row.reason


def test_a_frame_over_the_limit_is_refused(tmp_path, bay, bay_clip):
    Image.fromarray(bay).save(tmp_path / "a.png")
    for path in (bay_clip, tmp_path / "a.png"):
        assert "1024×512 is over the limit" in ingest(tmp_path / "dataset", path, "--max-megapixels", 0.5).reason


def test_threads_write_the_same_frames(tmp_path, bay_clip):
    for threads in (1, 3):
        job(
            "ingest", bay_clip, "--every", 1, "--max-width", 512, "-d", tmp_path / str(threads), on=Inline(cpus=threads)
        )
    assert rows(tmp_path / "1", "frames") == rows(tmp_path / "3", "frames")
    assert [row["frame_index"] for row in rows(tmp_path / "3", "frames")] == list(range(30))


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="needs Linux")
def test_making_an_av1_clip_leaves_our_priority_alone(tmp_path):
    write_video(tmp_path / "a.mp4", [np.zeros((64, 128, 3), np.uint8)] * 2, codec="libsvtav1")
    assert os.sched_getscheduler(0) not in (os.SCHED_FIFO, os.SCHED_RR)


@given(threads=st.integers(2, 8), count=st.integers(1, 128), group=st.integers(1, 40))
def test_the_same_runs_are_decoded_with_any_number_of_threads(threads, count, group):
    stamps = [Stamp(number, number, number // group * group) for number in range(min(count, 16 * threads))]
    alone, shared = ([run for batch in _batches(stamps, one) for run in by_keyframe(batch)] for one in (1, threads))
    assert alone == shared
