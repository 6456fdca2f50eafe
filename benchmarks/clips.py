"""Making video clips in every layout with FFmpeg's own filters and encoders, for benchmarks and tests."""

import os
import struct
from fractions import Fraction

import av
import numpy as np
from PIL import Image

LAYOUTS = {
    "equirectangular": ("equirectangular", "mono"),
    "top_bottom": ("equirectangular", "top_bottom"),
    "side_by_side": ("equirectangular", "side_by_side"),
    "eac": ("eac", "mono"),
    "stereo_eac": ("eac", "side_by_side"),
    "cubemap": ("cubemap", "mono"),
    "dual_fisheye": ("dual_fisheye", "mono"),
    "flat": ("flat", "mono"),
}
# Other ways to lay out a plain cube: its columns and rows, and FFmpeg's names for the faces' order and quarter turns.
CUBES = {
    "specified": (3, 2, "c3x2:out_frot=002200"),  # as Spherical Video V2 says
    "youtube": (3, 2, "c3x2:out_forder=lfrdbu:out_frot=000313"),
    "row": (6, 1, "c6x1"),
    "column": (1, 6, "c1x6"),
    "ring_first": (6, 1, "c6x1:out_forder=lfrbud"),
}


def filter_graph(template, *steps):
    graph = av.filter.Graph()
    graph.threads = 1
    size = {"width": template.width, "height": template.height}
    source = graph.add_buffer(**size, format=template.format, time_base=Fraction(1, 30))
    graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink")).configure()
    return graph


def v360(picture, options):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
    graph = filter_graph(frame, ("v360", options))
    graph.push(frame)
    return graph.pull().to_ndarray(format="rgb24")


def other_eye(panorama, parallax_deg=2.0):
    """Things shift more the lower, and so the nearer, they are."""
    height, width = panorama.shape[:2]
    shifts = np.interp(np.arange(height), [0, height / 2, 0.8 * height, height], [0, 0.3, 1, 0]) * parallax_deg
    return np.stack(
        [np.roll(row, round(shift * width / 360), axis=0) for row, shift in zip(panorama, shifts, strict=True)]
    )


def lay_out(panorama, layout, width, height, *, yaw=0, pitch=0, fov=80):
    """A frame of the given size in one of LAYOUTS. Only a flat view has a use for `pitch` and `fov`."""
    if layout == "top_bottom":
        return np.vstack(
            [v360(eye, f"e:e:w={width}:h={height // 2}:yaw={yaw}") for eye in (panorama, other_eye(panorama))]
        )
    if layout == "side_by_side":
        return np.hstack(
            [v360(eye, f"e:e:w={width // 2}:h={height}:yaw={yaw}") for eye in (panorama, other_eye(panorama))]
        )
    if layout == "stereo_eac":
        eyes = [v360(eye, f"e:eac:w={height}:h={width // 2}:yaw={yaw}") for eye in (panorama, other_eye(panorama))]
        return np.hstack([np.rot90(eye) for eye in eyes])
    output = {"equirectangular": "e", "eac": "eac", "cubemap": "c3x2", "dual_fisheye": "dfisheye"}.get(layout)
    frame = v360(panorama, f"e:{output or f'flat:d_fov={fov}:pitch={pitch}'}:w={width}:h={height}:yaw={yaw}")
    if layout == "dual_fisheye":
        down, across = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width // 2 * 1j]
        frame = frame * np.tile(np.hypot(down, across) <= 1, 2)[..., None]
    return frame


def lay_out_cube(panorama, name, side):
    columns, rows, options = CUBES[name]
    return v360(panorama, f"e:{options}:w={columns * side}:h={rows * side}")


def _encode(stream, frame):
    """For root, SVT-AV1 gives its caller real-time priority. Its children would inherit that, and starve the rest."""
    if not hasattr(os, "sched_getscheduler"):
        return stream.encode(frame)
    scheduling = os.sched_getscheduler(0), os.sched_getparam(0)
    packets = stream.encode(frame)
    os.sched_setscheduler(0, *scheduling)
    return packets


def write_video(
    path,
    pictures,
    *,
    fps=1,
    codec="libx264",
    pixel_format="yuv420p",
    options=None,
    times_s=None,
    first_number=0,
    muxing=None,
    prepare=None,
):
    """Encodes RGB arrays or ready frames, tagged as BT.709."""
    with av.open(str(path), "w", options=muxing) as container:
        stream = None
        for number, picture in enumerate(pictures):
            frame = picture
            if isinstance(picture, np.ndarray):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
                frame = frame.reformat(format=pixel_format, dst_colorspace="itu709", dst_color_range="MPEG")
            if stream is None:
                stream = container.add_stream(codec, rate=fps, options=options or {}, pix_fmt=pixel_format)
                stream.cctx.width, stream.cctx.height = frame.width, frame.height
                stream.codec_context.colorspace = 1
                if times_s:
                    stream.codec_context.time_base = Fraction(1, 1000)
                if prepare:
                    prepare(stream)
            frame.time_base = stream.codec_context.time_base if times_s else 1 / Fraction(fps)
            frame.pts = round(times_s[number] * 1000) if times_s else first_number + number
            container.mux(_encode(stream, frame))
        container.mux(stream.encode())
    return path


def add_sound(video, path, channels, *, codec="aac", layout="4.0", rate=48_000, options=None):
    """Copies a video, with (channels, samples) of sound."""
    with av.open(str(video)) as source, av.open(str(path), "w") as container:
        picture = container.add_stream_from_template(source.streams.video[0])
        track = container.add_stream(codec, rate, options, layout=layout)
        sound = av.AudioFrame.from_ndarray(np.float32(channels.T).reshape(1, -1), format="flt", layout=layout)
        sound.sample_rate, sound.pts = rate, 0
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for packet in packets:
            packet.stream = picture
        packets += track.encode(sound) + track.encode()
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def tag_photo(path, picture, *, quality=95, **properties):
    """Saves a photo with GPano tags."""
    attributes = " ".join(
        f'GPano:{name}="{value}"' for name, value in ({"ProjectionType": "equirectangular"} | properties).items()
    )
    Image.fromarray(picture).save(path, quality=quality, xmp=f"<rdf:Description {attributes}/>".encode())
    return path


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def tag_video(path, *, stereo=0, pose=(0, 0, 0), bounds=(0, 0, 0, 0)):
    """Adds Spherical Video V2 boxes to an MP4 whose index comes last."""
    header = box(b"prhd", bytes(4), struct.pack(">3i", *(round(angle * 65536) for angle in pose)))
    equi = box(b"equi", bytes(4), struct.pack(">4I", *(int(share * 2**32) for share in bounds)))
    tags = box(b"st3d", bytes([0, 0, 0, 0, stereo])) + box(b"sv3d", box(b"svhd", bytes(5)), box(b"proj", header, equi))
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moov") - 4
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(kind, at) - 4
        size = int.from_bytes(data[at : at + 4])
        data[at : at + 4] = (size + len(tags)).to_bytes(4)
    path.write_bytes(data[: at + size] + tags + data[at + size :])
    return path
