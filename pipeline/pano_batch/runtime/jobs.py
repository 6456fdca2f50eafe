"""The Ray Jobs API.

Ray keeps a job's command line, environment and working folder after it ends, the last on every node. So whatever may
be secret goes in a *letter*: a package that only the head's memory holds, and that the job deletes as it starts.
"""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pano_batch.errors import PanoError, UsageError, first_line
from pano_batch.redaction import redact
from pano_batch.runtime.session import IN_JOB, PACKAGE_FOLDER, WORKER_ENVIRONMENT, join, prepare_environment


def submit_job(address: str, *, module: str, parcel: Path, letter: bytes) -> tuple[Any, str]:
    """The job runs `module` in a copy of the `parcel` folder. Its one argument is for `collect_letter`."""
    if not address.startswith(("http://", "https://")):
        raise UsageError(f"--address must be the Jobs API's URL, such as http://127.0.0.1:8265, not {address!r}")
    prepare_environment(embedded=False)
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # either would override the address that was given
        os.environ.pop(name, None)
    from ray.job_submission import JobSubmissionClient

    logging.disable(logging.INFO)
    environment = {
        "py_modules": [str(PACKAGE_FOLDER)],  # a wheel would make each node install torch again
        "excludes": ["__pycache__"],
        "env_vars": WORKER_ENVIRONMENT | {IN_JOB: "1", "PYTHONUNBUFFERED": "1"},
        **({"working_dir": str(parcel)} if any(parcel.iterdir()) else {}),
    }
    name = f"_ray_pkg_{uuid.uuid4().hex}.zip"
    try:
        client = JobSubmissionClient(address)
        # Asking for a package makes Ray delete it ten minutes later, in case the job never starts.
        client._do_request("GET", f"/api/packages/gcs/{name}")
        client._do_request("PUT", f"/api/packages/gcs/{name}", data=letter).raise_for_status()
        return client, client.submit_job(entrypoint=f"python -m {module} gcs://{name}", runtime_env=environment)
    except Exception as error:
        raise PanoError(f"can't submit to {redact(address)}: {redact(first_line(error))}") from error


def collect_letter(uri: str) -> bytes:
    prepare_environment(embedded=False)
    import ray
    from ray.experimental import internal_kv

    join("auto")
    try:
        letter: bytes | None = internal_kv._internal_kv_get(uri)
        internal_kv._internal_kv_del(uri)
    finally:
        ray.shutdown()
    if letter is None:
        raise PanoError(
            "this job started too long after it was submitted, and its command has expired: submit it again"
        )
    return letter


def follow_job(client: Any, job_id: str, write: Callable[[str], None]) -> int:
    """Streams the job's log, and returns its exit status."""

    async def stream() -> None:
        async for text in client.tail_job_logs(job_id):
            write(text)

    try:
        asyncio.run(stream())
        while not (info := client.get_job_info(job_id)).status.is_terminal():
            time.sleep(1)
    except Exception as error:
        raise PanoError(f"lost touch with job {job_id}, which may still be running: {first_line(error)}") from error
    if info.status == "SUCCEEDED":
        return 0
    if not info.driver_exit_code or info.driver_exit_code < 0:
        raise PanoError(f"job {job_id} ended as {info.status}: {first_line(PanoError(info.message))}")
    return int(info.driver_exit_code)
