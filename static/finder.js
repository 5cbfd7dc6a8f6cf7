// The search box in the header: shows the first rows of the search page as you type. Arrows walk them, Enter opens one,
// and Escape leaves.

import { onKey } from "./keys.js";

const SHOWN = 10;
const TYPING_PAUSE_MS = 80;
const GIVE_UP_MS = 10000;

const form = /** @type {HTMLFormElement} */ (document.getElementById("finder"));
const box = /** @type {HTMLInputElement} */ (form.querySelector("[name=q]"));
const found = /** @type {HTMLElement} */ (document.getElementById("suggestions"));

/** @type {number | undefined} */
let typing;
/** Counts searches, so that a late reply cannot replace a newer one or reopen the list. */
let latest = 0;

function searchUrl() {
  const url = new URL(form.action);
  for (const [name, value] of new FormData(form)) url.searchParams.set(name, String(value));
  return url;
}

function close() {
  clearTimeout(typing);
  latest += 1;
  found.hidden = true;
}

/** @returns {Promise<boolean>} Whether the list now answers what is typed. */
async function search() {
  clearTimeout(typing);
  const mine = ++latest;
  const url = searchUrl();
  const all = Object.assign(document.createElement("a"), { href: url.href, className: "all" });
  url.searchParams.set("size", String(SHOWN));
  /** @type {Element[]} */
  let parts = [];
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(GIVE_UP_MS), redirect: "error" });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    page.querySelector("#name-list thead")?.remove();
    parts = [...page.querySelectorAll("#name-list table, #name-list .empty, #notices > *")];
    all.textContent = `Show all results: ${page.querySelector("#name-list .summary")?.textContent ?? "none"}`;
  } catch {
    // The link below says so.
  }
  if (mine !== latest) return false;
  if (parts.length === 0) all.textContent = "The search did not answer. Open its page to see why.";
  if (found.contains(document.activeElement)) box.focus();
  found.replaceChildren(...parts, all);
  found.hidden = false;
  return true;
}

function searchSoon() {
  if (box.value.trim() === "") return close();
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
}

box.addEventListener("input", searchSoon);
box.addEventListener("focus", () => found.hidden && searchSoon());

form.addEventListener("submit", async (event) => {
  if (box.value.trim() === "") return;
  event.preventDefault();
  if (await search()) found.querySelector("a")?.click();
});

form.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") {
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    close();
  } else if (step && !found.hidden) {
    event.preventDefault();
    const stops = [box, ...found.querySelectorAll("a")];
    stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
  } else if (event.target !== box && (event.key.length === 1 || event.key === "Backspace")) {
    box.focus();
  }
});

for (const kind of ["focusin", "pointerdown"]) {
  document.addEventListener(kind, (event) => event.target instanceof Node && !form.contains(event.target) && close());
}

form.querySelector("kbd")?.removeAttribute("hidden");
onKey("/", () => box);
