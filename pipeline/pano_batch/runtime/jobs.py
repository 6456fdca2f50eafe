"""The Ray Jobs API. Run as a module, this is a submitted job's entry point."""

import asyncio
import json
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pano_batch.errors import PanoError, UsageError, first_line
from pano_batch.redaction import redact
from pano_batch.runtime.session import IN_JOB, PACKAGE_FOLDER, WORKER_ENVIRONMENT, prepare_environment

ARGUMENTS_FILE = "arguments.json"


def submit_job(address: str, parcel: Path) -> tuple[Any, str]:
    if not address.startswith(("http://", "https://")):
        raise UsageError(f"--address must be the Jobs API's URL, such as http://127.0.0.1:8265, not {address!r}")
    prepare_environment(embedded=False)
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # either would override the address that was given
        os.environ.pop(name, None)
    from ray.job_submission import JobSubmissionClient

    logging.disable(logging.INFO)
    environment = {
        "working_dir": str(parcel),
        "py_modules": [str(PACKAGE_FOLDER)],  # a wheel would make each node install torch again
        "excludes": ["__pycache__"],
        "env_vars": WORKER_ENVIRONMENT | {IN_JOB: "1", "PYTHONUNBUFFERED": "1"},
    }
    try:
        client = JobSubmissionClient(address)
        return client, client.submit_job(entrypoint=f"python -m {__name__}", runtime_env=environment)
    except Exception as error:
        raise PanoError(f"can't submit to {redact(address)}: {redact(first_line(error))}") from error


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


if __name__ == "__main__":
    from pano_batch.cli.app import main

    main(json.loads(Path(ARGUMENTS_FILE).read_text()))
