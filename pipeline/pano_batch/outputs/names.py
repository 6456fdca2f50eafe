"""The names of output files. Each that belongs to one source has that source's id in it."""

import re

from pano_batch.store.reading import Crop
from pano_batch.store.rows import SourceRow


def safe_words(text: str) -> str:
    """Safe in any file system or shell."""
    return re.sub(r"[\W_]+", "-", text).encode()[:80].decode(errors="ignore").strip("-")


def file_stem(source: SourceRow) -> str:
    """Recognisable, and distinct."""
    return f"{safe_words(source.title or '') or 'source'}-{source.source_id}"


def picture_stem(source: SourceRow, crop: Crop) -> str:
    """Its frame, its rank and, in a video, its time. It has no dot."""
    minutes, milliseconds = divmod(round(crop.time_s * 1000), 60_000)
    time = f"-at-{minutes:02d}m{milliseconds // 1000:02d}s{milliseconds % 1000:03d}"
    return f"{crop.frame_index:05d}-{crop.rank}{time if source.kind == 'video' else ''}"


def source_ids_in_name(name: str) -> set[str]:
    """A title may hold an id too, but it comes first."""
    return set(re.findall(r"\b[0-9a-f]{16}\b", name)[-1:])
