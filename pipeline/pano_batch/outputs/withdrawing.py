"""Taking sources out of the reports, exports, reels and sheets of hits that lie in a dataset's folder."""

from collections.abc import Callable, Iterator

from pano_batch.outputs import unlisted
from pano_batch.outputs.formats import FORMATS, Format
from pano_batch.outputs.names import source_ids_in_name
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.places import RESERVED, inside
from pano_batch.outputs.report.index import listed_in
from pano_batch.outputs.report.writing import write_report
from pano_batch.outputs.search import SHEET_KIND
from pano_batch.store.folder import Folder
from pano_batch.store.layout import LEDGER
from pano_batch.store.lease import in_turn
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow

# Where release 0.1, which kept no ledgers, wrote by default.
_UNLISTED = [("report", "report")]
_UNLISTED += [(f"export/{what}-{form}", form) for what in ("highlights", "crops") for form in FORMATS]


def _outputs(dataset: Folder) -> set[tuple[str, str]]:
    """The folder and the kind of each."""
    found = {(place, kind) for place, kind in _UNLISTED if dataset.exists(place)}
    for top in (entry for entry in dataset.entries() if not entry.is_file and entry.base_name not in RESERVED):
        for name in dataset.files(top.base_name):
            place, is_ledger, entered = name.partition(f"/{LEDGER}/")
            if is_ledger and "-" in entered:
                found.add((place, entered.rpartition("-")[0]))
    return found


def _from_export(output: OwnedFolder, form: Format, source_ids: set[str]) -> None:
    for name in list(output.earlier_names()):
        if not name.endswith(form.shared_suffix):
            if source_ids_in_name(name).isdisjoint(source_ids):
                output.keep(name)
        elif (data := output.read(name)) and (rest := form.without(data, source_ids)) is not None:
            output.write(name, rest)
    output.finish()


def _from_report(dataset: Dataset, output: OwnedFolder, rows: list[SourceRow]) -> list[str]:
    """It is written again, for the others that it lists."""
    source_ids, index = {row.source_id for row in rows}, None
    if "index.html" in output.earlier_names() and (index := output.read("index.html")):
        listed = listed_in(index)
        if any(row.source_id in listed or row.source in listed for row in rows):
            others = dataset.narrowed(
                lambda row: row.source_id not in source_ids and not listed.isdisjoint({row.source_id, row.source})
            )
            return write_report(others, output.folder).left_alone
    for name in list(output.earlier_names()):
        if source_ids_in_name(name).isdisjoint(source_ids):
            output.keep(name)
    output.finish()
    return []


def _from_output(dataset: Dataset, folder: Folder, kind: str, rows: list[SourceRow]) -> list[str]:
    source_ids, left = {row.source_id for row in rows}, []
    if kind in FORMATS:
        _from_export(output := OwnedFolder(folder, kind, FORMATS[kind].unlisted), FORMATS[kind], source_ids)
    elif kind == "report":
        left = _from_report(dataset, output := OwnedFolder(folder, kind, unlisted.report_files), rows)
    else:
        (output := OwnedFolder(folder, kind)).dissolve()
    theirs = (name for name in output.earlier_names() if kind == SHEET_KIND or source_ids & source_ids_in_name(name))
    return list(dict.fromkeys([*left, *output.left_alone, *filter(folder.exists, theirs)]))


def withdraw(dataset: Dataset, rows: list[SourceRow], say: Callable[[str], None]) -> Iterator[str]:
    """Yields the files that may still show them, since the user has edited those."""
    source_ids = {row.source_id for row in rows}
    for place, kind in sorted(_outputs(dataset.folder)):
        # A sheet of hits doesn't say what it shows, and a reel's kind names its source.
        if kind in (*FORMATS, "report", SHEET_KIND) or source_ids & source_ids_in_name(kind):
            with in_turn(folder := inside(dataset.folder, place), say):
                left = _from_output(dataset, folder, kind, rows)
            yield from (f"{folder}/{name}" for name in left)
