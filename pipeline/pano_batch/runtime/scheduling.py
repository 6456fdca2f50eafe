"""The loop that keeps a command's stages going side by side, within a window of tasks."""

import math
from dataclasses import dataclass, replace

from pano_batch.limits import Resources
from pano_batch.runtime.actors import PATIENCE_S
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.fetching import Fetching
from pano_batch.runtime.filming import Filming
from pano_batch.runtime.ingesting import Ingesting
from pano_batch.runtime.summarizing import Summarizing
from pano_batch.runtime.supplementing import Embedding, Surveying

_TICK_S = 0.1
_COMMIT_EVERY_S = 1.0  # Google's store takes one write a second to an object
# How far ingest may run ahead of summarize, for each task in the window: reading files, and downloading, which is
# less steady. This is what bounds the disk under --discard-frames.
_FRAMES_AHEAD = (32, 512)
_SMALLEST_CLUSTER_WINDOW = 8  # tasks that wait are what makes an autoscaler add nodes


@dataclass(frozen=True, kw_only=True)
class Crew:
    """The driver's sides of the stages that a command has."""

    fetching: Fetching
    ingesting: Ingesting | None
    summarizing: Summarizing | None
    filming: Filming | None
    surveying: Surveying | None
    embedding: Embedding | None

    @property
    def is_busy(self) -> bool:
        later = (self.summarizing, self.filming, self.surveying, self.embedding)
        return bool(self.ingesting and self.ingesting.left) or any(one and one.is_busy for one in later)


def schedule(backend: Backend, agenda: Agenda, crew: Crew, resources: Resources) -> None:
    ingesting, summarizing, filming = crew.ingesting, crew.summarizing, crew.filming
    tally, committed_s, coreless_until_s = agenda.tally, -math.inf, backend.now_s() + PATIENCE_S
    while crew.is_busy:
        if backend.now_s() - committed_s > _COMMIT_EVERY_S:
            agenda.writer.commit()
            machines, committed_s = backend.survey(), backend.now_s()
            machines = replace(machines, cpus=min(machines.cpus, resources.cpus or machines.cpus))
            if not machines.cpus and committed_s > coreless_until_s:
                agenda.reporter.say("Waiting for a worker: the cluster has no cores")
                coreless_until_s = math.inf
        cpus, backlog = machines.cpus, tally.frames_total - tally.frames_done
        window = max(cpus + math.ceil(cpus / 2), _SMALLEST_CLUSTER_WINDOW if resources.address else 1)
        room = max(cpus, 1) if summarizing else window
        files, downloads = (room if backlog < ahead * window else 0 for ahead in _FRAMES_AHEAD)
        if crew.surveying and crew.surveying.is_busy:  # first, since the others may replace or discard what it reads
            crew.surveying.feed(window=window)
            backend.step(_TICK_S)
            agenda.reporter.show(tally)
            continue
        if crew.embedding:
            crew.embedding.feed(machines, window=window)
        if ingesting:
            ingesting.feed(cpus=cpus, files=files)
        if summarizing:
            sampling, to_come = (ingesting.samples.running, ingesting.left) if ingesting else (0, 0)
            summarizing.feed(machines, window=window, sampling=sampling, to_come=to_come)
        if filming:  # a reel has threads enough for two cores, and memory to match
            filming.feed(most_calls=window if resources.address else cpus // 2 + 1)
        crew.fetching.feed(room=downloads)
        backend.step(_TICK_S)
        agenda.reporter.show(tally)
