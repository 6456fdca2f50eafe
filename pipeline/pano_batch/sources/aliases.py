"""Sources keep the ids that format 1 gave them, though some URLs are now told apart in other ways.

A URL's row of format 1 is *unclaimed* until a command names its source. The row's `alias` then holds the new id.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, urlencode, urlsplit

from pano_batch.redaction import HIDDEN
from pano_batch.settings import Hints
from pano_batch.sources.identity import Source, is_web_address, source_id_of, web_source
from pano_batch.store.rows import UNCLAIMED, SourceRow

_FORMAT_1_FILES = re.compile(
    r"(?i)\.(jpe?g|png|webp|tiff?|mp4|m4v|mov|mkv|webm|avi|m?ts|m2ts|mpe?g|flv|ogv|wmv|mxf|360|ins[vp]|osv|m3u8|mpd)"
)
_FORMAT_1_SIGNING = re.compile(
    r"(?i)x-(amz|goog)-.*|sig|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid|s[etprv]|spr"
)


def _format_1_id(source: Source, position: int) -> str:
    parts = urlsplit(source.location)
    query = parse_qsl(parts.query, keep_blank_values=True)
    if _FORMAT_1_FILES.fullmatch(PurePosixPath(parts.path).suffix):
        query = [(name, value) for name, value in query if not _FORMAT_1_SIGNING.fullmatch(name)]
    item = f"#{position}" if source.page_item else ""
    return source_id_of(f"{source.site}{parts.path}?{urlencode(sorted(query))}{item}", source.hints)


class Aliases:
    def __init__(self, rows: Iterable[SourceRow]):
        self._ids: dict[str, str] = {}  # by alias
        self._unclaimed: set[str] = set()
        self._signed: dict[str, str] = {}  # unclaimed ids, by the id that the URL has under any signature
        self._videos_by_page: Counter[str] = Counter()
        for row in (row for row in rows if row.alias and is_web_address(row.source)):
            if row.alias == UNCLAIMED:
                self._note_unclaimed(row)
            else:
                self._ids[str(row.alias)] = row.source_id

    def _note_unclaimed(self, row: SourceRow) -> None:
        self._unclaimed.add(row.source_id)
        with suppress(ValueError):  # what was hidden may have left it malformed
            if "#" in row.source:
                self._videos_by_page[_page_of(web_source(row.source.partition("#")[0], Hints()))] += 1
            elif HIDDEN in row.source:
                hints = Hints(start_s=row.clip_start_s, end_s=row.clip_end_s)
                self._signed.setdefault(web_source(row.source, hints).source_id, row.source_id)

    def _claim(self, source: Source, position: int, video_count: int) -> str | None:
        # A page's videos were known by position, which says nothing once their number has changed.
        if not source.site or (source.page_item and self._videos_by_page[_page_of(source)] != video_count):
            return None
        for older_id in (_format_1_id(source, position), self._signed.get(source.source_id)):
            if older_id and older_id in self._unclaimed:
                self._unclaimed.remove(older_id)
                self._ids[source.source_id] = older_id
                return older_id
        return None

    def as_known(self, sources: Sequence[Source]) -> Sequence[Source]:
        """Takes the sources of a command, or all the videos of one page, and gives each the id that its row has."""
        if not (self._ids or self._unclaimed):
            return sources
        unchanged = self._unclaimed & {source.source_id for source in sources}
        self._unclaimed -= unchanged
        known, video_count = [], sum(source.page_item is not None for source in sources)
        for position, source in enumerate(sources, start=1):
            older_id = self._ids.get(source.source_id)
            if not older_id and self._unclaimed and source.source_id not in unchanged:
                older_id = self._claim(source, position, video_count)
            known.append(replace(source, source_id=older_id, alias=source.source_id) if older_id else source)
        return known


def _page_of(source: Source) -> str:
    return f"{source.site}{urlsplit(source.location).path}"
