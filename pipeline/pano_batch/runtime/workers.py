"""What runs in Ray's worker processes. Errors come back as values, so that they stay as they were raised."""

import importlib
import inspect
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from pano_batch.errors import PanoError, SourceError, StorageError, first_line
from pano_batch.redaction import redact
from pano_batch.saliency.models import ModelChoice, load_model
from pano_batch.scratch import scratch_folder
from pano_batch.stages.messages import Chunk, Outcome
from pano_batch.store.folder import Folder
from pano_batch.store.manifest import MANIFEST


@dataclass(frozen=True)
class Started:
    node_id: str


@dataclass(frozen=True)
class Finished:
    result: Any  # or a PanoError


def _check_visible(folder: Folder) -> None:
    if folder.is_local and not folder.exists(MANIFEST):
        raise StorageError(
            f"a worker can't see {folder}: put the dataset on a disk that all nodes share, or on s3:// or gs://"
        )


def run_stage(name: str, folder: Folder, arguments: tuple[Any, ...]) -> Iterator[Started | float | Finished]:
    """Runs `module.function` of `stages`, and passes on the shares done that it yields, if it does."""
    yield Started(ray.get_runtime_context().get_node_id())
    module, _, function = name.partition(".")
    try:
        stage = getattr(importlib.import_module(f"pano_batch.stages.{module}"), function)
        _check_visible(folder)
        result = stage(*arguments)
        if inspect.isgenerator(result):
            result = yield from result
    except PanoError as error:
        result = error
    except ImportError as error:
        result = PanoError(f"a worker lacks one of pano-batch's dependencies: {first_line(error)}")
    except OSError as error:  # a source's own troubles are caught where they arise, so this is the machine's
        result = StorageError(f"a worker's disk failed: {redact(first_line(error))}")
    except Exception as error:
        result = SourceError(f"unexpected {type(error).__name__}: {redact(first_line(error))}")
    yield Finished(result)


def probe_folder(folder: Folder, name: str) -> str | None:
    """Why this node can't use the dataset, if it can't."""
    try:
        if not folder.exists(MANIFEST):
            return "it doesn't see the folder; use a disk that all nodes share, or s3:// or gs://"
        folder.write(name, b"")
    except PanoError as error:
        return str(error)
    return None


class SaliencyActor:
    def __init__(self) -> None:
        self._turn = threading.Lock()

    def load(self, choice: ModelChoice, weights: bytes | None, device: str | None) -> PanoError | None:
        """The weights travel with the call, since only the driver may see the user's file."""
        try:
            with scratch_folder() as scratch:
                if weights:
                    choice = replace(choice, path=scratch / "model.safetensors")
                    (scratch / "model.safetensors").write_bytes(weights)
                self._model = load_model(choice, device=device)
        except Exception as error:
            return (
                error
                if isinstance(error, PanoError)
                else PanoError(f"can't load --model {choice.name}: {first_line(error)}")
            )
        return None

    def predict(self, folder: Folder, chunks: Sequence[Chunk]) -> Outcome | PanoError:
        from pano_batch.stages.predict import predict_chunks

        try:
            _check_visible(folder)
            return predict_chunks(self._model, folder, chunks, self._turn)
        except PanoError as error:
            return error
