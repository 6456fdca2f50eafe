"""Crops or highlights for other tools."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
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


def as_stored(_: SourceRow, crops: Iterable[Crop]) -> Iterable[Still]:
    return map(Still, crops)


@dataclass(frozen=True, kw_only=True)
class Export:
    what: Literal["highlights", "crops"] = "highlights"
    form: str = "jpeg"
    choice: Choice | None = field(default=None, repr=False)
    render: Render = as_stored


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

    def stills_of(done: int, row: SourceRow) -> Iterator[Still]:
        nonlocal total
        on_source(done, len(sources))
        try:
            crops = dataset.highlights(row) if export.what == "highlights" else dataset.crops(row)
            chosen = (one for one in crops if choice is None or choice.has(row.source_id, one.frame_index, one.rank))
            for still in export.render(row, chosen):
                total += 1
                yield still
        except SourceError as error:
            troubles.append((row, error))

    form.export(((row, stills_of(done, row)) for done, row in enumerate(sources)), Records(dataset.sources), output)
    # What was exported of such a source earlier may now be the only good copy.
    troubled = {row.source_id for row, _ in troubles}
    for name in output.earlier_names() if troubled else ():
        if troubled & source_ids_in_name(name):
            output.keep(name)
    output.finish()
    return Made(total, troubles, output.left_alone)
