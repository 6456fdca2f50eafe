"""Bringing a folder's report up to date."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from pano_batch.errors import DamagedError, SourceError
from pano_batch.outputs import unlisted
from pano_batch.outputs.owned import Made, OwnedFolder
from pano_batch.outputs.report.index import Card, card_of, gists_at_hand, index_page, read_gist
from pano_batch.outputs.report.labels import Labels
from pano_batch.outputs.report.pages import PAGES, Pages
from pano_batch.store.folder import Folder
from pano_batch.store.layout import GLIMPSES, glimpse_name
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow

_ASSETS = Path(__file__).with_name("assets")
_THREADS = 4


class _Report:
    def __init__(self, dataset: Dataset, output: OwnedFolder):
        self._dataset, self._output, self._labels = dataset, output, Labels(dataset)
        self._pages, self._gists = Pages(dataset, self._labels, output), gists_at_hand(dataset)
        self._stems = {row.source_id: self._pages.stem_of(row) for row in dataset.sources if row.has_results}
        self._glimpses = {entry.base_name: entry.mtime_ns for entry in dataset.folder.entries(GLIMPSES)}
        self._present: set[str] = set()
        self.troubles: dict[str, tuple[SourceRow, SourceError]] = {}

    def look_at_folder(self) -> None:
        """An empty file is what a power cut leaves."""
        self._output.flush()
        self._present = {f"{PAGES}/{entry.base_name}" for entry in self._output.folder.entries(PAGES) if entry.size}

    def names_of(self, row: SourceRow) -> list[str]:
        """Its files in the report."""
        if row.has_results:
            return self._pages.names_of(row, self._stems[row.source_id])
        changed_ns = self._glimpses.get(f"{row.source_id}.jpg") if row.status == "skipped" else None
        return [f"{PAGES}/{row.source_id}-{changed_ns % 16**8:08x}.jpg"] if changed_ns else []

    def _lacks_files(self, row: SourceRow) -> bool:
        return not self._present.issuperset(self.names_of(row))

    def _lacks_gist(self, row: SourceRow) -> bool:
        return row.has_results and (row.source_id not in self._gists or self._dataset.is_handing_over(row))

    def is_due(self, row: SourceRow) -> bool:
        return self._lacks_files(row) or self._lacks_gist(row)

    def renew(self, row: SourceRow) -> None:
        """From any thread."""
        if not row.has_results:
            with suppress(FileNotFoundError):  # it has been removed meanwhile
                self._output.write(self.names_of(row)[0], self._dataset.folder.read(glimpse_name(row.source_id)))
            return
        try:
            if self._lacks_files(row):
                self._stems[row.source_id] = self._dataset.consistently(row, self._pages.write)
            if self._lacks_gist(row):
                self._gists[row.source_id] = self._dataset.consistently(row, partial(read_gist, self._dataset))
        except SourceError as error:
            self.troubles[row.source_id] = row, error

    def _problem(self, row: SourceRow) -> str | None:
        if row.source_id not in self.troubles:
            return None
        error = self.troubles[row.source_id][1]
        remedy = ": the same `pano-batch run` makes it again" * isinstance(error, DamagedError)
        return self._labels.without_paths(row, f"{error}{remedy}")

    def card(self, row: SourceRow) -> Card:
        files = {name.rpartition(".")[2]: name for name in self.names_of(row) if name in self._present}
        return card_of(
            row,
            self._labels.of(row),
            gist=self._gists.get(row.source_id) if row.has_results else None,
            page=files.get("html"),
            cover=files.get("jpg"),
            problem=self._problem(row),
        )


def write_report(dataset: Dataset, folder: Folder, on_page: Callable[[int, int], None] = lambda *_: None) -> Made:
    """Pages that are up to date are kept, so a report on a growing dataset costs only what is new."""
    output = OwnedFolder(folder, "report", unlisted.report_files)
    output.claim("index.html")
    for path in sorted(_ASSETS.iterdir()):
        output.write(f"assets/{path.name}", path.read_bytes())
    report = _Report(dataset, output)
    report.look_at_folder()
    if due := list(filter(report.is_due, dataset.sources)):
        with ThreadPoolExecutor(_THREADS) as pool:
            for done, _ in enumerate(pool.map(report.renew, due), start=1):
                on_page(done, len(due))
        report.look_at_folder()
    cards = list(map(report.card, dataset.sources))
    output.write("index.html", index_page(cards))
    for row in dataset.sources:
        for name in report.names_of(row):
            output.keep(name)
    output.finish()
    troubles = [report.troubles[row.source_id] for row in dataset.sources if row.source_id in report.troubles]
    return Made(sum("page" in card for card in cards), troubles, output.left_alone)
