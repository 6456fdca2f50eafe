"""The tables. `python -m pano_batch.store.schemas FOLDER` writes the published copy of each."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.errors import first_line

# Exactly this type, and the metadata below, make Hugging Face `datasets` show a column as pictures.
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_TEXT, _WHOLE, _REAL = pa.string(), pa.int32(), pa.float64()
VECTOR_LENGTH = 768


def make_schema(columns: dict[str, tuple[Any, str]]) -> Any:
    pictures = {name: {"_type": "Image"} for name, (kind, _) in columns.items() if kind == IMAGE}
    return pa.schema(
        [pa.field(name, kind, metadata={"description": meaning}) for name, (kind, meaning) in columns.items()],
        metadata={"huggingface": json.dumps({"info": {"features": pictures}})} if pictures else None,
    )


_SOURCE = {"source_id": (_TEXT, "The same for the same video or photo, in any dataset")}
_FRAME = _SOURCE | {"frame_index": (_WHOLE, "Counts a source's sampled frames from 0")}
_TIME = {"time_s": (_REAL, "The frame's real presentation time, from the start of the file")}
_RANK = {"rank": (_WHOLE, "Counts a frame's regions from 0, the best")}

COLUMNS: dict[str, dict[str, tuple[Any, str]]] = {
    "sources": _SOURCE
    | {
        "source": (_TEXT, "Its URL, without credentials or signatures, or its absolute path"),
        "status": (_TEXT, "ingested, summarized, replacing, skipped, failed or pending"),
        "reason": (_TEXT, "Why it is skipped, failed or pending, or why a new try at it came to nothing"),
        "stage": (_TEXT, "Where that happened: bounds, download, layout, decode or summarize"),
        "kind": (_TEXT, "video or photo"),
        "projection": (_TEXT, "Of the input: equirectangular, eac, cubemap, partial, dual_fisheye or flat"),
        "stereo": (_TEXT, "Of the input: mono, top_bottom or side_by_side"),
        "layout_decided_by": (
            _TEXT,
            "option, pixels, tags, format note, calibration or tracks; and which agreed",
        ),
        "width_px": (_WHOLE, "Of the input"),
        "height_px": (_WHOLE, "Of the input"),
        "duration_s": (_REAL, "Of the whole video"),
        "clip_start_s": (_REAL, "As the list or the link gave it"),
        "clip_end_s": (_REAL, "Likewise"),
        "title": (_TEXT, "As the site gave it, or the file's name"),
        "channel": (_TEXT, "As the site gave it"),
        "license": (_TEXT, "As the site gave it"),
        "upload_date": (pa.date32(), "As the site gave it"),
        "view_count": (pa.int64(), "As the site gave it"),
        "like_count": (pa.int64(), "As the site gave it"),
        "taken_at": (_TEXT, "Of a photo: its EXIF date, in ISO 8601"),
        "fps": (_REAL, "Of the file that was read"),
        "has_audio": (pa.bool_(), "Whether the file has a sound track, or the site offers one"),
        "brightness": (_REAL, "The mean lightness of its sampled frames, from 0 to 1"),
        "is_still": (pa.bool_(), "Whether a video is one picture throughout. Null for a photo"),
        "motion": (_REAL, "The mean share of the sphere that changes from one sampled frame to the next"),
        "camera_moves": (pa.bool_(), "Whether the camera travels or turns between most sampled frames"),
        "duplicate_of": (_TEXT, "The `source_id` of the earliest source in its group of copies, if that is another"),
        "extra": (_TEXT, "JSON: the other columns of the user's list, as text"),
        "frame_count": (_WHOLE, "How many frames were sampled"),
        "left_out": (_TEXT, "Which parts of a video gave no frames, and why: damage, or a part that is not 360°"),
        "frames_discarded": (pa.bool_(), "Whether its rows in frames were dropped after summarizing"),
        "file_version": (_TEXT, "A file's size and time of change, by which a change is noticed"),
        "content_key": (_TEXT, "A digest of parts of a file, by which it is known after a move"),
        "given_projection": (_TEXT, "As the user gave it. It holds when the source is ingested again"),
        "given_stereo": (_TEXT, "Likewise"),
        "ingested_with": (_TEXT, "JSON: the settings that made its frames"),
        "summarized_with": (_TEXT, "JSON: the settings, model and version of the method that made its results"),
        "damaged_file": (_TEXT, "One of its files that is missing or damaged, until that is made again"),
        "page_item": (_TEXT, "Which of the videos on a page it is. `source` ends with this, after a #"),
        "store_options": (_TEXT, "Of an object: the query of its URI, which says where its store is"),
        "alias": (_TEXT, "For pano-batch's own use: the id that its address would give it now, if that is another"),
        "draft": (_TEXT, "JSON, for pano-batch's own use: the row of a new try that has not replaced this one"),
        "handover": (_TEXT, "JSON, for pano-batch's own use: which of its files must still be moved or deleted"),
    },
    "frames": _FRAME
    | _TIME
    | {
        "image": (IMAGE, "Upright mono equirectangular JPEG, 2:1"),
        "preview": (IMAGE, "The same, 960 pixels wide"),
        "coverage": (IMAGE, "For a partial panorama, a PNG that is white where there is a picture"),
    },
    "saliency": _FRAME
    | _TIME
    | {
        "image": (IMAGE, "256×128 grey PNG: density per solid angle, with the peak at full scale"),
        "thumbnail": (IMAGE, "The frame, 480 pixels wide, which outlasts --discard-frames"),
    },
    "rois": _FRAME
    | _TIME
    | _RANK
    | {
        "yaw_deg": (_REAL, "0 at the panorama's centre, positive to the right, in [-180, 180)"),
        "pitch_deg": (_REAL, "Positive upward"),
        "hfov_deg": (_REAL, "Horizontal field of view of an upright pinhole camera"),
        "vfov_deg": (_REAL, "Its vertical field of view"),
        "saliency": (_REAL, "The share of the frame's predicted attention that the region holds"),
        "subject": (_TEXT, "The chief one that the region holds: person, animal or vehicle"),
        "worth": (_REAL, "From 0 to 1: how much it is worth showing. Comparable across frames and sources"),
    },
    "crops": _FRAME | _RANK | {"image": (IMAGE, "The region's perspective JPEG")},
    "summaries": _SOURCE
    | {"position": (_WHOLE, "Counts a source's highlights from 0, in order of time")}
    | _FRAME
    | _RANK
    | {
        "start_s": (_REAL, "The time of the first sampled frame that shows it"),
        "end_s": (_REAL, "The time of the last"),
        "scene": (_WHOLE, "Counts the source's scenes from 0"),
    },
    "fingerprints": _SOURCE
    | {"sketches": (pa.binary(), "Up to 24 of its frames, each as 12 rows of 32 bytes of lightness")},
    "embeddings": _FRAME
    | _TIME
    | _RANK
    | {
        "model": (_TEXT, "REPOSITORY@REVISION on the Hugging Face hub"),
        "vector": (pa.binary(2 * VECTOR_LENGTH), "Of a highlight's crop: a unit vector of little-endian float16"),
    },
}
# Those rows of `rois` again, in few files: reading one file for each source would be most of a `--where`.
COLUMNS["highlight_rois"] = COLUMNS["rois"]
# What an export has, beside columns of those tables.
EXPORT_COLUMNS: dict[str, tuple[Any, str]] = {
    "source": (_TEXT, "Its URL, or its path below the folder that the footage has in common"),
    "width_px": (_WHOLE, "Of the picture"),
    "height_px": (_WHOLE, "Of the picture"),
    "fx_px": (_REAL, "The focal length, across"),
    "fy_px": (_REAL, "The focal length, down"),
    "cx_px": (_REAL, "The principal point, from the picture's left edge"),
    "cy_px": (_REAL, "The principal point, from its top edge"),
    "rotation": (pa.list_(_REAL), "3×3 by rows, from camera to panorama. Both have x right, y down and z ahead"),
    "rendered_from": (_TEXT, "original, frame or crop"),
    "enlarged_by": (_REAL, "With --size: how many times as large it is as that has pixels for; 1 if no larger"),
}
SCHEMAS = {name: make_schema(columns) for name, columns in COLUMNS.items()}


def writer_options(schema: Any) -> dict[str, Any]:
    """Pictures and vectors get no compression, dictionary or statistics: each would cost time and save little."""
    plain = [field.name for field in schema if field.type != IMAGE and "binary" not in str(field.type)]
    packing = {"compression": dict.fromkeys(plain, "zstd"), "use_dictionary": plain, "write_statistics": plain}
    return packing | {"write_page_checksum": True}


def to_parquet(columns: Mapping[str, Any], schema: Any) -> Any:
    """Each column is a list or an Arrow array."""
    sink, table = pa.BufferOutputStream(), pa.Table.from_pydict(columns, schema)
    with pq.ParquetWriter(sink, schema, **writer_options(schema)) as writer:
        if len(table):  # `datasets` fails on a row group with no rows
            writer.write_table(table)
    return sink.getvalue()


def from_parquet(file: Any, columns: Sequence[str] | None = None) -> Any:
    """Takes bytes or an open file. Raises ValueError if it is damaged."""
    try:
        opened = pq.ParquetFile(
            pa.BufferReader(file) if isinstance(file, bytes) else file, page_checksum_verification=True
        )
        table = opened.read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:  # a damaged page gives an OSError
        raise ValueError(first_line(error)) from error
    if len(table) != opened.metadata.num_rows:
        raise ValueError("rows are missing")
    return table


def published(table: str) -> str:
    columns = [{"name": name, "type": str(kind), "description": text} for name, (kind, text) in COLUMNS[table].items()]
    return json.dumps({"table": table, "columns": columns}, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for table_name in COLUMNS:
        Path(sys.argv[1], f"{table_name}.json").write_text(published(table_name), encoding="utf-8")
