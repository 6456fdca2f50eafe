"""What runs in Ray's worker processes. Errors come back as values, so that they stay as they were raised."""

from collections.abc import Iterator, Sequence

import ray

from pano_batch.errors import PanoError
from pano_batch.runtime.backend import Event, Started
from pano_batch.scratch import sweep
from pano_batch.stages.stage import Device, ModelHost, ModelStage, Stage
from pano_batch.store.folder import Folder
from pano_batch.store.layout import MANIFEST


def _started() -> Started:
    return Started(ray.get_runtime_context().get_node_id())


def run_stage[Work, Result](stage: Stage[Work, Result], batch: Sequence[Work]) -> Iterator[Event[Result]]:
    yield _started()
    yield from stage.run(batch)


class ModelActor[Spec, Model, Work, Result]:
    def load(self, stage: ModelStage[Spec, Model, Work, Result], spec: Spec, device: Device) -> Iterator[Event[None]]:
        yield _started()
        self._host = ModelHost(stage)
        yield self._host.load(spec, device)

    def run(self, batch: Sequence[Work]) -> Iterator[Event[Result]]:
        yield _started()
        yield self._host.run(batch)


def probe_folder(folder: Folder, name: str, owner: str) -> str | None:
    """Why this node can't use the dataset, if it can't."""
    sweep(owner=owner)  # what a killed command left here
    try:
        if not folder.exists(MANIFEST):
            return "it doesn't see the folder; use a disk that all nodes share, or s3:// or gs://"
        folder.write(name, b"")
    except PanoError as error:
        return str(error)
    return None
