"""From shots to a flat video, and the table of its frames."""

import csv
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.encoding import open_recorder
from pano_batch.media.layout import Layout
from pano_batch.media.lens import Lens
from pano_batch.media.playback import Playback
from pano_batch.media.sound import SAMPLE_RATE, Soundtrack, to_stereo
from pano_batch.settings import Reel
from pano_batch.sphere.views import View
from pano_batch.summary.camera.shots import Shot

_COLUMNS = ("time_s", "source_id", "source_time_s", "shot", "yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg")
_FADE_S = 0.04  # of the sound, where the source's time jumps. Where only the camera cuts, it plays on


@dataclass(frozen=True, kw_only=True)
class Original:
    source_id: str
    playback: Playback
    frame_size: tuple[int, int]
    soundtrack: Soundtrack | None


def _runs(shots: Sequence[Shot]) -> list[range]:
    """The beats of shots that follow one another in the source."""
    runs: list[range] = []
    for shot in shots:
        goes_on = runs and runs[-1].stop == shot.beats.start
        runs.append(range(runs.pop().start if goes_on else shot.beats.start, shot.beats.stop))
    return runs


def _fade(run: range, beat: int, count: int, rate: float) -> Array:
    """The volume of each sample of a beat."""
    times_s = (beat - run.start) / rate + np.arange(count) / SAMPLE_RATE
    return np.clip(np.minimum(times_s, len(run) / rate - times_s) / _FADE_S, 0, 1).astype(np.float32)[:, None]


def render(original: Original, shots: Sequence[Shot], reel: Reel, *, video: Path, table: Path) -> Generator[None]:
    """Yields after each frame."""
    playback, soundtrack, rate = original.playback, original.soundtrack, float(original.playback.rate)

    @lru_cache(maxsize=1)
    def lens(layout: Layout) -> Lens:
        return Lens(layout, frame_size=original.frame_size, max_width_px=reel.source_width_px, size_px=reel.frame_size)

    cues = ((number, shot) for number, shot in enumerate(shots) for _ in shot.beats)
    with (
        open_recorder(video, size_px=reel.frame_size, rate=playback.rate, has_sound=bool(soundtrack)) as recorder,
        table.open("w", encoding="utf-8", newline="") as file,
    ):
        rows = csv.writer(file)
        rows.writerow(_COLUMNS)
        for run in _runs(shots):
            before: View | None = None
            for beat, (source_time_s, decoded) in zip(run, playback.play(run), strict=True):
                number, shot = next(cues)
                view, time_s = shot.view(beat), round(recorder.frame_count / rate, 6)
                rows.writerow([time_s, original.source_id, source_time_s, number, *view.angles_deg])
                recorder.add_frame(lens(shot.layout).shoot(decoded.frame, view))
                if soundtrack:
                    count, position = recorder.samples_due, playback.stamp(beat).key_position
                    field = soundtrack.read(playback.clock_s(beat), count, position=position)
                    recorder.add_sound(to_stereo(field, before or view, view) * _fade(run, beat, count, rate))
                before = view
                yield
