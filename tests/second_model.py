"""A model that the product doesn't know, on Ray's actors. `test_cluster.py` runs this."""

import json
import os
import sys
import time
from functools import partial

from pano_batch.limits import Resources
from pano_batch.runtime.actors import ActorPool
from pano_batch.runtime.lane import Lane, Ticket
from pano_batch.runtime.session import ray_backend
from pano_batch.stages.stage import ModelStage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.folder import Folder


def multiply(model, batch, _):
    factor, device = model
    time.sleep(1)  # so that the first actor doesn't do it all
    return [(factor * number, f"{device} {os.environ['CUDA_VISIBLE_DEVICES']}") for number in batch]


MULTIPLY = ModelStage(
    name="multiply",
    load=lambda factor, device: (factor, device),
    function=multiply,
    cores_an_actor=1,
    batch_frames=1,
    gpu_batch_frames=2,
)

resources, answers = Resources(gpus=2), {}
with ray_backend(resources, Folder(sys.argv[1])) as backend:
    pool = ActorPool(backend, MULTIPLY, 3, resources, timeout_s=60, say=print)
    lane = Lane(backend, pool, Stopwatch(), timeout_s=60)
    for number in range(40):
        lane.add(Ticket(work=number, source_id=str(number), on_end=partial(answers.__setitem__, number)))
    while lane.waiting or lane.running:
        pool.tend(backend.survey(), waiting=lane.waiting + lane.running, expected=0)
        lane.feed()
        backend.step(0.1)
print(json.dumps([answers[number] for number in range(40)]))
