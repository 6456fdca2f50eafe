// A source's page: its highlights at full size, and its times as links.
"use strict";

const find = selector => document.querySelector(selector);
const findAll = selector => [...document.querySelectorAll(selector)];

// The index gives its state as our query, and takes it back after its #.
find("#back").hash = location.search.slice(1);

// Highlights at full size

const viewer = find("#viewer");
const highlights = findAll("#highlights figure");
let shownAt = 0;

/** Counts from 0, and goes round at both ends. */
function show(place) {
  shownAt = (place + highlights.length) % highlights.length;
  const figure = highlights[shownAt];
  const { src, alt } = figure.querySelector("img");
  const about = [".time", ".about"].map(part => figure.querySelector(part)?.textContent);
  Object.assign(find("#viewer img"), { src, alt });
  Object.assign(find("#save"), { href: src, download: figure.querySelector("button").dataset.name });
  find("#viewer p").textContent = [`${shownAt + 1} of ${highlights.length}`, ...about].filter(Boolean).join(" · ");
}

for (const button of findAll("[data-highlight]")) {
  button.addEventListener("click", () => {
    show(button.dataset.highlight - 1);
    viewer.showModal();
  });
}
find("#previous").addEventListener("click", () => show(shownAt - 1));
find("#next").addEventListener("click", () => show(shownAt + 1));
viewer.addEventListener("keydown", event => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) show(shownAt + step);
});

// Times. The original may be elsewhere by now, or of a kind that this browser can't play. Only trying it tells.

const original = find("#original");
const reel = find("#reel");
const localTimes = findAll(".time:not([href])");
const canPlay = video => video?.videoWidth > 0;

/** The video that has a time's moment, and when; or nothing. */
function placeOf(time) {
  if (canPlay(original)) return { video: original, atS: time.dataset.sourceS };
  if (canPlay(reel) && time.dataset.reelS) return { video: reel, atS: time.dataset.reelS };
}

function linkTimes() {
  for (const time of localTimes) {
    const place = placeOf(time);
    if (place) time.href = `${place.video.getAttribute("src")}#t=${place.atS}`;
  }
}

function play({ video, atS }) {
  if (video === original) find("#player").showModal();
  else video.scrollIntoView({ block: "center" });
  video.focus({ preventScroll: true });
  video.currentTime = Number(atS);
  video.play();
}

for (const time of localTimes) {
  time.addEventListener("click", event => {
    event.preventDefault();
    if (placeOf(time)) play(placeOf(time));
  });
}
for (const video of [original, reel]) video?.addEventListener("loadedmetadata", linkTimes);
find("#player")?.addEventListener("close", () => original.pause());
linkTimes();
