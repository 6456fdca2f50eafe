"""How quickly a report's index opens and searches: python benchmarks/browsing.py WORK

It needs `chromium`. The cards are made up, and their covers are missing: a browser asks only for those in sight.
"""

import random
import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from pano_batch.outputs.report import writing
from pano_batch.outputs.report.index import Gist, card_of, index_page
from pano_batch.outputs.report.labels import Label
from pano_batch.sources.identity import watch_url
from pano_batch.store.rows import SourceRow

WORDS = "360° VR Köln skiing dive tour walk reef concert night street castle 4K drone with my friends in the old town"
# The time from a change of a field until the browser has drawn its result.
CHANGE = """async ([name, value]) => {
  const start = performance.now(), field = document.getElementById(name);
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def made_up_card(number, chance):
    row = SourceRow(f"{number:016x}", watch_url(f"{number:011d}"), "summarized", duration_s=chance.uniform(30, 900))
    title = " ".join(chance.sample(WORDS.split(), 8))
    label = Label(title=title, name=row.source, facts=["12:34", "A channel's name"], notes=[])
    gist, stem = Gist(12, chance.random(), ("person",)), f"sources/{row.source_id}-00000000"
    return card_of(row, label, gist=gist, page=f"{stem}.html", cover=f"{stem}.jpg", problem=None)


def main(work):
    shutil.copytree(Path(writing.__file__).with_name("assets"), work / "assets", dirs_exist_ok=True)
    with sync_playwright() as playwright:
        browser, chance = playwright.chromium.launch(executable_path=shutil.which("chromium")), random.Random(0)
        for count in (10_000, 100_000):
            index = work.absolute() / f"{count}.html"
            index.write_bytes(index_page([made_up_card(number, chance) for number in range(count)]))
            page, start_s = browser.new_page(), time.perf_counter()
            page.goto(index.as_uri())
            page.wait_for_selector("article")
            opened_s = time.perf_counter() - start_s
            keys_ms = [page.evaluate(CHANGE, ["search", "koln ski"[:length]]) for length in range(1, 9)]
            sorts_ms = [page.evaluate(CHANGE, ["sort", order]) for order in ("worth", "title")]
            print(
                f"{count:,} sources, {index.stat().st_size / 1e6:.0f} MB: opens in {opened_s:.2f} s; first key "
                f"{keys_ms[0]:.0f} ms, slowest other {max(keys_ms[1:]):.0f} ms; slowest sort {max(sorts_ms):.0f} ms"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
