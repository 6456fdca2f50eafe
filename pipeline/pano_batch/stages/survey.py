"""A source's facts and fingerprint. Ingest finds them; the stage here is for sources that lack them all the same."""

from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

from pano_batch.errors import SourceError
from pano_batch.pictures import decode_coverage, decode_picture
from pano_batch.sources.content import content_key
from pano_batch.sources.gathering import version_of
from pano_batch.stages.stage import Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count
from pano_batch.store.parts import Parts
from pano_batch.store.rows import Facts, SourceRow
from pano_batch.summary.facts import Survey, impression_of


@dataclass(frozen=True)
class Surveyed:
    facts: Facts
    fingerprint: bytes


@dataclass(frozen=True)
class SurveyWork:
    row: SourceRow
    parts: Parts


def conclude(survey: Survey, facts: Facts) -> Surveyed:
    findings = asdict(survey.findings())
    fingerprint = findings.pop("fingerprint")
    return Surveyed(facts | cast(Facts, findings), fingerprint)


def _facts_of_file(row: SourceRow) -> Facts:
    """If it is on this disk, as it was."""
    from pano_batch.media.details import rate_and_sound, taken_at
    from pano_batch.media.video import VideoFile

    if not row.source.startswith("/") or version_of(row.source) != row.file_version:
        return {}
    with suppress(OSError, SourceError), closing(VideoFile(Path(row.source))) as video:
        facts = Facts(content_key=content_key(row.source))
        if row.kind == "photo":
            facts["taken_at"] = taken_at(video.path)
        else:
            facts["fps"], facts["has_audio"] = rate_and_sound(video)
        return facts
    return {}


def survey_stored(work: SurveyWork, watch: Stopwatch) -> Surveyed:
    row, survey = work.row, Survey()
    table, picture, *more = ("frames", "preview", "coverage") if row.has_frames else ("saliency", "thumbnail")
    with watch("facts"):
        for chunk in range(chunk_count(row.frame_count)):
            for frame in work.parts.read(table, chunk=chunk, columns=[picture, *more]):
                survey.add(impression_of(decode_picture(frame[picture]), decode_coverage(frame.get("coverage"))))
        return conclude(survey, _facts_of_file(row))


SURVEY: Stage[SurveyWork, Surveyed] = Stage(name="facts", function=survey_stored, batch_frames=16 * CHUNK_FRAMES)
