// The list of sources. Only the cards that are shown are in the document, so the size of the dataset matters little.
// The address holds the whole state, after its #, so Back, a reload and a bookmark all give the same list.
"use strict";

const CARDS_A_PAGE = 60;
const QUIET_MS = 200; // before a scroll is noted: browsers limit how often the address may change
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" }; // Unicode doesn't split these

const find = (selector, within = document) => within.querySelector(selector);
const form = find("form");
const list = find("#cards");
const cards = JSON.parse(find("#sources").textContent);
let matches = [];

// Searching

/** Without case or accents, however they were typed or stored. */
function plain(text) {
  const letters = text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
  return letters.replace(/[ßæœøłđı]/g, letter => PLAIN_LETTERS[letter]);
}

/** With a space on each side of each word. */
function spaced(text) {
  return ` ${text.replace(/[^\p{L}\p{N}]+/gu, " ").trim()} `;
}

/** They are made when they are first needed. */
function textsOf(card) {
  return (card.texts ??= {
    names: plain([card.title, card.name, card.channel].join("\n")),
    notes: card.notes && spaced(plain(card.notes)),
    address: card.address?.toLowerCase(),
  });
}

/** A part of a word is enough in a name. Reasons and addresses are much alike, so there it would match too much. */
function testForWord(word) {
  const whole = spaced(word);
  const isAddress = /[./]/.test(word);
  return card => {
    const { names, notes, address } = textsOf(card);
    return names.includes(word) || word === card.id || notes?.includes(whole) || (isAddress && address?.includes(word));
  };
}

const FILTERS = {
  search: text => {
    const tests = plain(text).split(/\s+/).filter(Boolean).map(testForWord);
    return card => tests.every(test => test(card));
  },
  status: status => card => card.status === status,
  subject: subject => card => card.subjects?.includes(subject),
  worth: least => card => card.worth >= Number(least),
  still: choice => card => Boolean(card.still) === (choice === "only"),
  duplicate: choice => card => Boolean(card.duplicate) === (choice === "only"),
};

const alphabet = new Intl.Collator(undefined, { numeric: true });
const mostFirst = name => (one, other) => (other[name] ?? 0) - (one[name] ?? 0);
const ORDERS = {
  worth: mostFirst("worth"),
  length: mostFirst("seconds"),
  still: mostFirst("still"),
  duplicate: mostFirst("duplicate"),
  title: (one, other) => alphabet.compare(one.title, other.title),
  subject: (one, other) => !one.subjects - !other.subjects || alphabet.compare(one.subjects, other.subjects),
};
const sortedCards = { "": cards };

function inOrder(name) {
  return (sortedCards[name] ??= [...cards].sort(ORDERS[name]));
}

/** The form's fields that aren't empty, as pairs. */
function choices() {
  return [...new FormData(form)].filter(([, value]) => value);
}

// Showing

function articleOf(card) {
  const article = find("article", find("template").content).cloneNode(true);
  const facts = [card.facts, card.subjects?.join(", "), card.worth && `worth ${card.worth.toFixed(2)}`];
  article.id = `source-${card.id}`;
  find("a", article).title = card.address ?? card.name ?? "";
  find(".title", article).textContent = card.title;
  find(".facts", article).textContent = facts.filter(Boolean).join(" · ");
  find(".note", article).textContent = card.notes;
  find(".status", article).textContent = find(".status", article).dataset.status = card.status;
  if (card.page) find("a", article).href = card.page;
  if (card.cover) find("img", article).src = card.cover;
  else find("img", article).remove();
  return article;
}

function showUpTo(count) {
  for (const card of matches.slice(list.childElementCount, count)) list.append(articleOf(card));
  find("#more").hidden = count >= matches.length;
}

function showMatches(count) {
  const tests = choices().flatMap(([name, value]) => FILTERS[name]?.(value) ?? []);
  matches = inOrder(form.elements.sort.value).filter(card => tests.every(test => test(card)));
  find("#count").textContent = `${matches.length.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
  list.replaceChildren();
  showUpTo(count);
}

// The state in the address

function noteState() {
  const state = new URLSearchParams(choices());
  const focused = document.activeElement.closest("article");
  if (list.childElementCount > CARDS_A_PAGE) state.set("shown", list.childElementCount);
  if (scrollY) state.set("scroll", Math.round(scrollY));
  if (focused) state.set("focus", focused.id);
  history.replaceState(null, "", `#${state}`);
  return state;
}

let stateTimer;

function noteStateSoon() {
  clearTimeout(stateTimer);
  stateTimer = setTimeout(noteState, QUIET_MS);
}

function restoreState() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) field.value = state.get(field.name) ?? "";
  showMatches(Number(state.get("shown")) || CARDS_A_PAGE);
  scrollTo(0, Number(state.get("scroll")));
  document.getElementById(state.get("focus"))?.querySelector("a")?.focus({ preventScroll: true });
}

form.addEventListener("submit", event => event.preventDefault());
form.addEventListener("input", () => {
  showMatches(CARDS_A_PAGE);
  noteState();
});
find("#more").addEventListener("click", () => {
  const shown = list.childElementCount;
  showUpTo(shown + CARDS_A_PAGE);
  // The keyboard goes on from the first new card that has a page.
  find(`article:nth-child(n + ${shown + 1}) a[href]`, list)?.focus({ preventScroll: true });
  noteState();
});
list.addEventListener("click", event => {
  const link = event.target.closest("a[href]");
  if (!link) return;
  link.focus({ preventScroll: true }); // Safari doesn't
  link.search = noteState(); // the source's page hands it back
});
addEventListener("scroll", noteStateSoon);
addEventListener("hashchange", restoreState);
history.scrollRestoration = "manual";
restoreState();
