"""`--where`: the sources, and the views of them, for which a DuckDB condition holds."""

import glob
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pano_batch.arrays import Array
from pano_batch.errors import PanoError, SourceError, UsageError, first_line
from pano_batch.store.extras import extra_texts, typed
from pano_batch.store.folder import REQUESTS_AT_ONCE
from pano_batch.store.layout import part_name
from pano_batch.store.packed import read_packed
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import FIELDS, SourceRow, cells_of
from pano_batch.store.schemas import SCHEMAS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RANKS = 128  # more than a frame can have
_SOURCES_A_QUERY = 2000
_INTERNAL = ("alias", "draft", "handover")
# Otherwise a condition could make DuckDB fetch an extension from the network.
_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


def view_number(frame_index: Any, rank: Any) -> Any:
    """One number for a region of a source. It takes numbers or arrays."""
    return frame_index * _RANKS + rank


@dataclass(frozen=True)
class Choice:
    views: dict[str, Array | None]  # by source id: their numbers in order, or None for all
    troubles: list[tuple[SourceRow, SourceError]] = field(default_factory=list)  # those that couldn't be judged

    def __contains__(self, source_id: str) -> bool:
        return source_id in self.views

    def has(self, source_id: str, frame_index: int, rank: int) -> bool:
        numbers = self.views.get(source_id, ())
        return numbers is None or view_number(frame_index, rank) in numbers


def _sources_table(rows: Sequence[SourceRow]) -> Any:
    kinds = {name: SCHEMAS["sources"].field(name).type for name in FIELDS if name not in _INTERNAL}
    ours = {name: pa.array(cells_of(name, rows), kind) for name, kind in kinds.items()}
    return pa.table(ours | {name: typed(texts) for name, texts in extra_texts(rows).items()})


def _views_where(database: DuckDBPyConnection, rois: Any, condition: str) -> dict[str, Array]:
    """Takes a relation. Files of format 1 lack some of its columns."""
    rois.create_view("these")
    whole = "(select * from no_rois union all by name select * from these) rois"
    joined = database.sql(f"select * from {whole} join batch sources using (source_id)").filter(condition)
    found = joined.aggregate(f"source_id, list(frame_index * {_RANKS} + rank) as numbers").fetchnumpy()
    return {source_id: np.sort(numbers) for source_id, numbers in zip(*found.values(), strict=True)}


def _read_singly(dataset: Dataset, rows: Sequence[SourceRow], choice: Choice) -> Any:
    def read(row: SourceRow) -> Any:
        try:
            regions = dataset.consistently(row, lambda latest: dataset.read(latest, "rois"))
        except SourceError as error:
            choice.troubles.append((row, error))
            regions = []
        return pa.Table.from_pylist(regions, SCHEMAS["rois"])

    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return pa.concat_tables(pool.map(read, rows))


def _from_rois(database: DuckDBPyConnection, dataset: Dataset, sources: Any, condition: str) -> Choice:
    """Of those of the sources that `dataset` has."""
    import duckdb

    choice, folder = Choice({}), dataset.folder
    rows, places = dataset.sources, {source_id: at for at, source_id in enumerate(sources["source_id"].to_pylist())}
    for batch in (rows[start : start + _SOURCES_A_QUERY] for start in range(0, len(rows), _SOURCES_A_QUERY)):
        database.register("batch", sources.take([places[row.source_id] for row in batch]))
        # DuckDB's own reader is several times as fast, but knows nothing of drafts, damage or our credentials.
        with suppress(duckdb.Error):
            if folder.is_local and not any(map(dataset.is_handing_over, batch)):
                paths = [glob.escape(folder.path(part_name("rois", row.source_id))) for row in batch]
                rois = database.read_parquet(paths, hive_partitioning=False)
                choice.views.update(_views_where(database, rois, condition))
                continue
        rois = database.from_arrow(_read_singly(dataset, batch, choice))
        choice.views.update(_views_where(database, rois, condition))
    return choice


def _choose(dataset: Dataset, sources: Any, condition: str, *, for_highlights: bool) -> Choice:
    import duckdb

    no_rois = SCHEMAS["rois"].empty_table()
    with duckdb.connect(config=_SETTINGS) as database:
        for name, table in (("sources", sources), ("batch", sources), ("no_rois", no_rois)):
            database.register(name, table)
        with suppress(duckdb.BinderException):  # it names a column that only `rois` may have
            found = database.sql("select * from sources").filter(condition).select("source_id").fetchall()
            return Choice({source_id: None for (source_id,) in found})
        copies = pa.concat_tables([no_rois, *(read_packed(dataset.folder, "highlight_rois") if for_highlights else ())])
        views = _views_where(database, database.from_arrow(copies), condition)
        copied = set(copies["source_id"].unique().to_pylist())
        copied -= {row.source_id for row in dataset.sources if dataset.is_handing_over(row)}
        others = dataset.narrowed(lambda row: row.has_results and row.source_id not in copied)
        choice = _from_rois(database, others, sources, condition)
        choice.views.update((source_id, numbers) for source_id, numbers in views.items() if source_id in copied)
        return choice


def choose(dataset: Dataset, condition: str | None, *, for_highlights: bool) -> Choice | None:
    """None if there is no condition. Raises `PanoError` if it is wrong, or holds for nothing.

    `for_highlights` lets it pass over other regions, which is far quicker.
    """
    if condition is None:
        return None
    import duckdb

    sources = _sources_table(dataset.sources)
    try:
        choice = _choose(dataset, sources, condition, for_highlights=for_highlights)
    except duckdb.Error as error:
        ours, own = (
            [name for name in sources.column_names if (name in FIELDS) == is_ours] for is_ours in (True, False)
        )
        raise UsageError(
            f"--where: {first_line(error)}. Text goes in 'single quotes'. The columns of sources: {', '.join(ours)}. "
            f"Of your lists: {', '.join(own) or 'none'}. Of views: {', '.join(SCHEMAS['rois'].names[1:])}"
        ) from None
    if not (choice.views or choice.troubles):
        raise PanoError(f"--where holds for nothing in {dataset.folder}")
    return choice
