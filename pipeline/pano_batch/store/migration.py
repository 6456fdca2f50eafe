"""Format 1, which differs only in its `sources`: the dataset recorded one set of settings for all of them.

Its rows are upgraded as they are read. A writing command then stores them, a file at a time, and the manifest's
settings don't change until it has. So a dataset that is half migrated reads the same as before and after.
"""

from typing import Any

from pano_batch.store.manifest import Manifest


def add_columns_of_format_2(columns: dict[str, list[Any]], manifest: Manifest) -> None:
    """Takes a file of `sources`, by column."""
    statuses = columns["status"]
    were_ingested = [
        status in ("ingested", "summarized") or stage == "summarize"
        for status, stage in zip(statuses, columns["stage"], strict=True)
    ]
    columns["ingested_with"] = [manifest.sampling if was else None for was in were_ingested]
    columns["summarized_with"] = [manifest.recipe if status == "summarized" else None for status in statuses]

    # Whether `--stereo` was given too is not known, but it is safe to keep what was found.
    were_given = [decided_by == "option" for decided_by in columns["layout_decided_by"]]
    projections = ["vr180" if projection == "partial" else projection for projection in columns["projection"]]
    for name, values in (("given_projection", projections), ("given_stereo", columns["stereo"])):
        columns[name] = [value if was else None for value, was in zip(values, were_given, strict=True)]
    for name in ("damaged_file", "draft", "handover"):
        columns[name] = [None] * len(statuses)
