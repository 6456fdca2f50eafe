"""The report's first page, which holds a card for each source as JSON."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pano_batch.outputs import unlisted
from pano_batch.outputs.report.labels import Label, own_part_of
from pano_batch.outputs.report.pages import NO_HIGHLIGHTS, render
from pano_batch.store.packed import read_packed
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow

Card = dict[str, Any]  # as `index.js` reads it

_STATUS_WORDS = {"summarized": "done", "ingested": "not summarized", "pending": "waiting"}


@dataclass(frozen=True, slots=True)
class Gist:
    """Of a source's highlights."""

    count: int
    best_worth: float | None
    subjects: tuple[str, ...]


def gists_at_hand(dataset: Dataset) -> dict[str, Gist]:
    """Of all sources but those that have no highlights, or aren't in `highlight_rois` yet."""

    def gists_in(part: Any) -> dict[str, Gist]:
        found: dict[str, list[tuple[float | None, str | None]]] = {}
        for source_id, worth, subject in zip(*part.to_pydict().values(), strict=True):
            found.setdefault(source_id, []).append((worth, subject))
        return {source_id: _gist(views) for source_id, views in found.items()}

    parts = read_packed(dataset.folder, "highlight_rois", ["source_id", "worth", "subject"], gists_in)
    return {source_id: gist for part in parts for source_id, gist in part.items()}


def read_gist(dataset: Dataset, source: SourceRow) -> Gist:
    places = {(row["frame_index"], row["rank"]) for row in dataset.read(source, "summaries")}
    regions = (row for row in dataset.read(source, "rois") if (row["frame_index"], row["rank"]) in places)
    return _gist([(row.get("worth"), row.get("subject")) for row in regions])


def _gist(views: list[tuple[float | None, str | None]]) -> Gist:
    best_worth = max((worth for worth, _ in views if worth is not None), default=None)
    return Gist(len(views), best_worth, tuple(sorted({subject for _, subject in views if subject})))


def card_of(
    row: SourceRow, label: Label, *, gist: Gist | None, page: str | None, cover: str | None, problem: str | None
) -> Card:
    """What is empty is left out, which halves a large index."""
    notes = [*label.notes, problem, NO_HIGHLIGHTS if gist and not gist.count else None]
    card = {
        "id": row.source_id,
        "title": label.title,
        "name": own_part_of(label.name),
        "address": "://" in label.name and label.name,
        "channel": row.channel,
        "status": "damaged" if problem else _STATUS_WORDS.get(row.status, row.status),
        "facts": " · ".join(label.facts),
        "notes": "; ".join(dict.fromkeys(filter(None, notes))),
        "seconds": (row.clip_end_s or row.duration_s or 0) - (row.clip_start_s or 0),
        "worth": gist and gist.best_worth and round(gist.best_worth, 2),
        "subjects": gist and gist.subjects,
        "still": row.is_still,
        "duplicate": bool(row.duplicate_of),
        "page": page,
        "cover": cover,
    }
    return {name: value for name, value in card.items() if value}


def index_page(cards: list[Card]) -> bytes:
    return render("index.html", cards=cards, statuses=Counter(card["status"] for card in cards).most_common())


def listed_in(index: bytes) -> set[str]:
    """The ids of the sources in an index page; in one of release 0.1, their addresses."""
    entries = index.partition(unlisted.INDEX_MARK)[2].partition(b"</script>")[0]
    return {one.get("id") or one["source"] for one in json.loads(entries)}
