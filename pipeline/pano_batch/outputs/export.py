"""Crops or highlights for other tools."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Literal

from pano_batch.errors import PanoError, SourceError
from pano_batch.outputs.formats import FORMATS
from pano_batch.outputs.names import source_ids_in_name
from pano_batch.outputs.owned import Made, OwnedFolder
from pano_batch.outputs.records import Records, Still
from pano_batch.store.choosing import Choice
from pano_batch.store.folder import Folder
from pano_batch.store.reading import Crop, Dataset
from pano_batch.store.rows import SourceRow

Render = Callable[[SourceRow, Iterable[Crop]], Iterable[Still]]
_THREADS = min(os.process_cpu_count() or 1, 4)  # under --size, each holds a decoder and a few whole frames


def as_stored(_: SourceRow, crops: Iterable[Crop]) -> Iterable[Still]:
    return map(Still, crops)


@dataclass(frozen=True, kw_only=True)
class Export:
    what: Literal["highlights", "crops"] = "highlights"
    form: str = "jpeg"
    choice: Choice | None = field(default=None, repr=False)
    render: Render = as_stored


def _render_source(dataset: Dataset, export: Export, row: SourceRow) -> Iterator[Still | SourceError]:
    """An error comes last, after whatever could be read."""
    choice = export.choice
    try:
        crops = dataset.highlights(row) if export.what == "highlights" else dataset.crops(row)
        chosen = (one for one in crops if choice is None or choice.has(row.source_id, one.frame_index, one.rank))
        yield from export.render(row, chosen)
    except SourceError as error:
        yield error


def write_export(
    dataset: Dataset, folder: Folder, export: Export, on_source: Callable[[int, int], None] = lambda *_: None
) -> Made:
    """Replaces the earlier export of that format in the folder. A source that can't be read costs only itself."""
    choice, form, total = export.choice, FORMATS[export.form], 0
    sources = [row for row in dataset.sources if row.has_results and (choice is None or row.source_id in choice)]
    troubles = list(choice.troubles) if choice else []
    if not (sources or troubles):
        chosen = " that --where holds for" if choice else ""
        raise PanoError(f"nothing in {dataset.folder}{chosen} is summarized yet: run `pano-batch summarize`")
    output = OwnedFolder(folder, export.form, form.unlisted)

    def stills_of(done: int, outcomes: Iterable[Still | SourceError]) -> Iterator[Still]:
        nonlocal total
        on_source(done, len(sources))
        for outcome in outcomes:
            if isinstance(outcome, SourceError):
                troubles.append((sources[done], outcome))
            else:
                total += 1
                yield outcome

    with ThreadPoolExecutor(_THREADS) as pool:
        rendered: Iterable[Iterable[Still | SourceError]] = map(partial(_render_source, dataset, export), sources)
        if export.what == "highlights":  # a source has few, so the next ones can be held
            rendered = pool.map(list, rendered, buffersize=_THREADS)
        form.export(zip(sources, map(stills_of, count(), rendered), strict=True), Records(dataset.sources), output)
    # What was exported of such a source earlier may now be the only good copy.
    troubled = {row.source_id for row, _ in troubles}
    for name in output.earlier_names() if troubled else ():
        if troubled & source_ids_in_name(name):
            output.keep(name)
    output.finish()
    return Made(total, troubles, output.left_alone)
