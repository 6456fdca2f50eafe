"""An exported picture, and its record: where it is from, and the camera that would have taken it."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from PIL import ExifTags, Image

from pano_batch.outputs.names import shared_names
from pano_batch.store.extras import extra_texts, typed
from pano_batch.store.reading import Crop
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import COLUMNS, EXPORT_COLUMNS

Origin = Literal["original", "frame", "crop"]

SOURCE_FACTS = ("source", "title", "channel", "license", "upload_date", "taken_at", "duplicate_of")
_COLUMNS = COLUMNS["rois"] | {name: COLUMNS["summaries"][name] for name in ("position", "start_s", "end_s")}
_COLUMNS |= {name: COLUMNS["sources"][name] for name in SOURCE_FACTS} | EXPORT_COLUMNS
_Y_DOWN = np.diag([1.0, -1.0, 1.0])  # as OpenCV and COLMAP have it; our own y points up
_DATE_LENGTH = len("2000-01-01T00:00:00")


@dataclass(frozen=True)
class Still:
    crop: Crop  # with the JPEG that is exported
    rendered_from: Origin = "crop"
    enlarged_by: float | None = None


def _camera(crop: Crop) -> dict[str, Any]:
    (width, height), (half_width, half_height) = Image.open(io.BytesIO(crop.jpeg)).size, crop.region.half_extent
    return {
        "width_px": width,
        "height_px": height,
        "fx_px": width / 2 / half_width,
        "fy_px": height / 2 / half_height,
        "cx_px": width / 2,
        "cy_px": height / 2,
        "rotation": (_Y_DOWN @ crop.region.camera @ _Y_DOWN).round(7).ravel().tolist(),
    }


def dated(jpeg: bytes, taken_at: str | None) -> bytes:
    """With that date in its EXIF, which is put in without encoding the picture again."""
    if not taken_at:
        return jpeg
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = taken_at[:_DATE_LENGTH].replace("-", ":").replace("T", " ")
    if offset := taken_at[_DATE_LENGTH:]:
        tags[ExifTags.Base.OffsetTimeOriginal] = offset
    body = exif.tobytes()
    return jpeg[:2] + b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


class Records:
    """The columns of one export. The user's own have the same names and types whichever sources are chosen."""

    def __init__(self, sources: Sequence[SourceRow]):
        self._places = {row.source_id: place for place, row in enumerate(sources)}
        self._names, self._texts = shared_names(sources), extra_texts(sources)
        self._values = {name: typed(texts) for name, texts in self._texts.items()}
        self.own_names = list(self._texts)
        self.columns = _COLUMNS | {name: (values.type, "From the list") for name, values in self._values.items()}

    def facts(self, source: SourceRow) -> dict[str, Any]:
        return {name: getattr(source, name) for name in SOURCE_FACTS} | {"source": self._names[source.source_id]}

    def own_texts(self, source: SourceRow) -> dict[str, str | None]:
        return {name: texts[self._places[source.source_id]] for name, texts in self._texts.items()}

    def of(self, source: SourceRow, still: Still) -> dict[str, Any]:
        known = vars(still.crop) | asdict(still.crop.region) | vars(still) | _camera(still.crop)
        known |= self.facts(source)
        known |= {name: values[self._places[source.source_id]].as_py() for name, values in self._values.items()}
        return {name: known[name] for name in self.columns}
