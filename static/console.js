// Live refresh, and filters that work as you type. Every page works without this script.

import "./charts.js";
import { setCookie } from "./cookies.js";
import "./finder.js";
import { hasForm, keepAllFields, restoreTicks } from "./forms.js";
import { onKey } from "./keys.js";
import "./menus.js";
import { morph } from "./morph.js";
import { adoptBrowserZone } from "./zone.js";

const REFRESH_MS = 3000;
const TYPING_PAUSE_MS = 200;
const GIVE_UP_MS = 10000;

let paused = false;
let loadedAt = performance.now();
/** @type {AbortController | undefined} */
let loading;

/** Loads the current URL into the page. A later call overtakes an earlier one. */
async function refresh() {
  loading?.abort();
  const mine = new AbortController();
  loading = mine;
  const timer = setTimeout(() => mine.abort(), GIVE_UP_MS);
  let reached = false;
  try {
    const response = await fetch(location.href, { signal: mine.signal, redirect: "error" });
    // The login has run out, and loading the page for real leads through it.
    if (response.status === 401) location.reload();
    const refused = response.status === 403;
    if (response.ok || refused) reached = show(new DOMParser().parseFromString(await response.text(), "text/html"));
    // Asking again would only add to the audit log.
    if (refused) document.body.removeAttribute("data-live");
    if (refused && !reached) location.reload();
  } catch {
    // The banner below says so.
  }
  clearTimeout(timer);
  if (loading !== mine) return;
  loading = undefined;
  document.getElementById("lost")?.toggleAttribute("hidden", reached);
}

/**
 * @param {Document} next
 * @returns {boolean} Whether it was one of our pages, and not some proxy's.
 */
function show(next) {
  if (!next.getElementById("content")) return false;
  const focused = document.activeElement;
  morph(document.body, next.body);
  restoreTicks();
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = next.title;
  loadedAt = performance.now();
  return true;
}

/** Ages go on counting while the page is paused or cut off. The words are those of `format::duration`. */
function tick() {
  for (const element of document.querySelectorAll("[data-age]")) {
    const seconds = Math.floor((Number(element.getAttribute("data-age")) + performance.now() - loadedAt) / 1000);
    if (seconds < 120) element.textContent = `${seconds} s`;
    else if (seconds < 7200) element.textContent = `${Math.floor(seconds / 60)} min`;
    else if (seconds < 172800) element.textContent = `${Math.floor(seconds / 3600)} h`;
    else element.textContent = `${Math.floor(seconds / 86400)} days`;
  }
}

function refreshIfWanted() {
  if (document.body.hasAttribute("data-live") && !paused && !document.hidden && !loading) void refresh();
}

/** @param {HTMLFormElement} form */
function search(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string" && (value !== "" || !/(^|\.)(q|show)$/.test(name))) query.append(name, value);
  }
  const url = new URL(location.href);
  url.search = query.toString();
  showInPlace(url);
}

/**
 * Shows another view of the page's lists, and leaves its forms as they are.
 * @param {URL} url
 */
function showInPlace(url) {
  if (!document.body.hasAttribute("data-live")) keepAllFields();
  history.replaceState(null, "", url);
  void refresh();
}

/**
 * The choice goes into the URL, so that a link shows the same, and into a cookie for the next visit.
 * @param {HTMLFormElement} form
 */
function chooseColumns(form) {
  const { parameter = "", cookie = "" } = form.dataset;
  const chosen = new FormData(form).getAll(parameter).filter((key) => key !== "");
  setCookie(cookie, chosen.join(":"));
  const url = new URL(location.href);
  url.searchParams.set(parameter, chosen.join(","));
  showInPlace(url);
}

document.addEventListener("change", (event) => {
  const form = event.target instanceof Element ? event.target.closest(".column-menu form") : null;
  if (form instanceof HTMLFormElement) chooseColumns(form);
});

/** @type {number | undefined} */
let typing;
document.addEventListener("input", (event) => {
  const form = event.target instanceof Element ? event.target.closest("form.search") : null;
  if (!(form instanceof HTMLFormElement)) return;
  clearTimeout(typing);
  typing = setTimeout(() => search(form), TYPING_PAUSE_MS);
});

// Loading the page again would clear a form beside the list.
document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement && event.target.matches(".search") && hasForm())) return;
  event.preventDefault();
  search(event.target);
});

document.addEventListener("click", (event) => {
  const pagingOrSorting = "section:has(input[form]) :is(th, .pager, .search) a";
  const link = event.target instanceof Element ? event.target.closest(pagingOrSorting) : null;
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const filter = link.closest(".search")?.querySelector("input[type=search]");
  if (filter instanceof HTMLInputElement) filter.value = "";
  showInPlace(new URL(link.href));
});

onKey("f", () => document.querySelector("input[type=search][name=q]") ?? document.querySelector("input[type=search]"));

const pause = document.getElementById("pause-refresh");
pause?.removeAttribute("hidden");
pause?.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume refresh" : "Pause refresh";
  refreshIfWanted();
});

// A page that is not live stays in the zone that it names, since loading it again could clear a form.
if (adoptBrowserZone()) refreshIfWanted();

document.addEventListener("visibilitychange", refreshIfWanted);
setInterval(refreshIfWanted, REFRESH_MS);
setInterval(tick, 1000);
