"""Making video clips in every layout with FFmpeg's own filters and encoders, for benchmarks and tests."""

from fractions import Fraction

import av
import numpy as np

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


def write_video(
    path, pictures, *, fps=1, codec="libx264", pixel_format="yuv420p", options=None, times_s=None, prepare=None
):
    """Encodes RGB arrays or ready frames, tagged as BT.709."""
    with av.open(str(path), "w") as container:
        stream = None
        for number, picture in enumerate(pictures):
            frame = picture
            if isinstance(picture, np.ndarray):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
                frame = frame.reformat(format=pixel_format, dst_colorspace="itu709", dst_color_range="MPEG")
            if stream is None:
                stream = container.add_stream(codec, rate=fps, options=options or {}, pix_fmt=pixel_format)
                stream.width, stream.height = frame.width, frame.height
                stream.codec_context.colorspace = 1
                if times_s:
                    stream.codec_context.time_base = Fraction(1, 1000)
                if prepare:
                    prepare(stream)
            frame.time_base = stream.codec_context.time_base if times_s else Fraction(1, fps)
            frame.pts = round(times_s[number] * 1000) if times_s else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
