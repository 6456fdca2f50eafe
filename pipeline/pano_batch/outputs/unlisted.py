"""Knowing our reports and exports where they have no ledger, as those of release 0.1 don't."""

import re
from contextlib import suppress

from pano_batch.store.folder import Folder

_STEM = r"[\w-]+-[0-9a-f]{16}"
INDEX_MARK = b'<script id="sources" type="application/json">'
_CSV_HEADER = re.compile(rb'^\xef\xbb\xbf"file_name","source_id","frame_index",.*,"license","upload_date"\r\n')


def _named(folder: Folder, subfolder: str, pattern: str) -> list[str]:
    names = (entry.base_name for entry in folder.entries(subfolder))
    return [f"{subfolder}/{name}".lstrip("/") for name in names if re.fullmatch(pattern, name)]


def _bears(folder: Folder, name: str, mark: re.Pattern[bytes]) -> bool:
    with suppress(FileNotFoundError):
        return bool(mark.search(folder.read(name)))
    return False


def report_files(folder: Folder) -> list[str]:
    if not _bears(folder, "index.html", re.compile(INDEX_MARK)):
        return []
    return ["index.html", *_named(folder, "sources", r"[0-9a-f]{16}-[0-9a-f]{8}\.(html|jpg)")]


def jpeg_files(folder: Folder) -> list[str]:
    if not _bears(folder, "metadata.csv", _CSV_HEADER):
        return []
    subfolders = _named(folder, "", _STEM)
    return ["metadata.csv", *(name for one in subfolders for name in _named(folder, one, r"\d{5,}-\d+\.jpg"))]


def sheet_files(folder: Folder) -> list[str]:
    return _named(folder, "", rf"{_STEM}(-\d+)?\.jpg")


def shard_files(folder: Folder) -> list[str]:
    return _named(folder, "", r"pano-batch-\d{5}\.parquet")
