"""A source's files in the report: its page, which holds its pictures; its cover; and its reel."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from pano_batch.arrays import Picture
from pano_batch.errors import SourceError
from pano_batch.outputs.names import picture_stem, safe_words
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.places import inside
from pano_batch.outputs.report.labels import Labels
from pano_batch.outputs.report.moments import ReelFile, Reels, moment_link, way_to_original, web_link
from pano_batch.outputs.report.timeline import timeline
from pano_batch.outputs.sheets import clock, strip
from pano_batch.pictures import encode_jpeg
from pano_batch.store.reading import Crop, Dataset
from pano_batch.store.rows import SourceRow

PAGES = "sources"
NO_HIGHLIGHTS = "it has no highlights: every frame is blank, a fade or a title, or has nothing that stands out"
_TEMPLATES = Path(__file__).with_name("templates")
_COVER_HEIGHT_PX, _COVER_QUALITY = 240, 80
_WIDEST_COVER = 1.8  # in heights; a card is 1.5


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(_TEMPLATES)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"clock": clock, "base64": lambda data: base64.b64encode(data).decode()}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)


def render(template: str, **values: Any) -> bytes:
    return _template(template).render(values).encode()


@cache
def _look() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_TEMPLATES.iterdir()))).digest()


def _cover(highlights: Sequence[Crop]) -> bytes:
    """The best, and beside it as many of the next as fit whole."""
    pictures: list[Picture] = []
    width = 0.0
    for crop in sorted(highlights, key=lambda crop: -(crop.region.worth or 0)):
        aspect = crop.region.half_extent[0] / crop.region.half_extent[1]
        if not pictures or width + aspect <= _WIDEST_COVER:
            pictures.append(crop.picture)
            width += aspect
    return encode_jpeg(strip(pictures, height_px=_COVER_HEIGHT_PX), quality=_COVER_QUALITY)


class Pages:
    def __init__(self, dataset: Dataset, labels: Labels, output: OwnedFolder):
        self._dataset, self._labels, self._output = dataset, labels, output
        self._reels, self._folder = Reels(dataset.folder), inside(output.folder, PAGES)

    def reel_of(self, source: SourceRow) -> ReelFile | None:
        return self._reels.by_source.get(source.source_id)

    def stem_of(self, source: SourceRow) -> str:
        """It changes whenever the page would: the row records what made its results."""
        label = self._labels.of(source)
        grounds = (source, label, self.reel_of(source), way_to_original(source, label.name, self._folder))
        return f"{source.source_id}-{hashlib.sha256(_look() + repr(grounds).encode()).hexdigest()[:8]}"

    def names_of(self, source: SourceRow, stem: str) -> list[str]:
        suffixes = ("html", "jpg", "mp4") if self.reel_of(source) else ("html", "jpg")
        return [f"{PAGES}/{stem}.{suffix}" for suffix in suffixes]

    def _copy_reel(self, reel: ReelFile, name: str) -> None:
        """So that it goes along with the folder."""
        try:
            self._output.copy_file(name, self._reels.folder, reel.name)
        except FileNotFoundError:
            raise SourceError("its reel was deleted while it was copied") from None

    def write(self, source: SourceRow) -> str:
        """Returns the stem."""
        highlights, stem, label = self._dataset.highlights(source), self.stem_of(source), self._labels.of(source)
        frames, reel = list(timeline(self._dataset, source, highlights)), self.reel_of(source)
        times_s = [frame.time_s for frame in frames]
        page = render(
            "source.html",
            source=source,
            label=label,
            highlights=highlights,
            no_highlights=NO_HIGHLIGHTS,
            saved_names=[f"{safe_words(label.title) or 'view'}-{picture_stem(source, one)}.jpg" for one in highlights],
            frames=frames,
            web_link=web_link(source),
            moment_links={time_s: moment_link(source, time_s) for time_s in times_s},
            original=way_to_original(source, label.name, self._folder),
            reel=reel and f"{stem}.mp4",
            reel_times_s=self._reels.times_in(reel, times_s) if reel else {},
        )
        if reel:
            self._copy_reel(reel, f"{PAGES}/{stem}.mp4")
        self._output.write(f"{PAGES}/{stem}.jpg", _cover(highlights) if highlights else frames[len(frames) // 2].jpeg)
        self._output.write(f"{PAGES}/{stem}.html", page)
        return stem
