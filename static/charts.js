// The readout under the pointer, and the range to drag. The listeners are the document's, so they outlive a refresh.

/** A shorter drag is a click. */
const MIN_DRAG_PX = 8;
/** The readout tells of events this close to the pointer. */
const EVENT_REACH_PX = 8;

/**
 * The pointer's place on a chart. Times are seconds since 1970.
 * @typedef {object} Place
 * @property {Element} plot
 * @property {Element} charts What the chart shares with those beside it.
 * @property {number} x
 * @property {number} part How far along the axis it is, from 0 to 1.
 * @property {number} time
 * @property {number} end The time at the end of the axis.
 * @property {number} secondsPerPixel
 */

/** @type {Place | undefined} */
let dragStart;
/** @type {Element | undefined} */
let pointedPlot;

/**
 * @param {PointerEvent} event
 * @returns {Place | undefined}
 */
function placeOf(event) {
  const plot = dragStart?.plot ?? (event.target instanceof Element ? event.target.closest(".chart .plot") : null);
  const charts = plot?.closest(".charts");
  if (!plot || !charts) return undefined;
  const { left, width } = plot.getBoundingClientRect();
  const part = Math.min(1, Math.max(0, (event.clientX - left) / width));
  const end = Number(charts.getAttribute("data-to"));
  const span = end - Number(charts.getAttribute("data-from"));
  return { plot, charts, x: event.clientX, part, time: end - span * (1 - part), end, secondsPerPixel: span / width };
}

/**
 * Reads what `line::packed` wrote.
 * @param {Element} element
 * @param {string} attribute
 */
function unpack(element, attribute) {
  let before = "";
  return (element.getAttribute(attribute) ?? "").split("|").map((item) => (before = item || before));
}

/**
 * @param {number[]} times
 * @param {string} timeZone
 */
function clock(times, timeZone) {
  const words = times.map((time) => new Date(time * 1000).toLocaleTimeString("en-GB", { timeZone }));
  return `${words.join(" to ")} ${timeZone}`;
}

/**
 * One time or a span, in the reader's zone and in UTC.
 * @param {Place} place
 * @param {number[]} times
 */
function timeRows(place, times) {
  const zones = new Set([place.charts.getAttribute("data-zone") ?? "UTC", "UTC"]);
  return [...zones].map((zone) => row(clock(times, zone), "hint"));
}

/**
 * @param {string} text
 * @param {string} className
 */
function row(text, className) {
  return Object.assign(document.createElement("div"), { textContent: text, className });
}

/**
 * The time and the values of the nearest point. One that stands for several readings reaches to the next.
 * @param {Place} place
 */
function pointRows(place) {
  let time = Number(place.charts.getAttribute("data-from"));
  const starts = unpack(place.plot, "data-steps").map((step) => (time += Number(step)));
  const isMerged = place.plot.hasAttribute("data-merged");
  const distances = starts.map((start) => (isMerged && start > place.time ? Infinity : Math.abs(start - place.time)));
  const index = distances.indexOf(Math.min(...distances));
  const start = starts[index] ?? place.time;
  const values = [...place.plot.querySelectorAll("[data-values]")].map((series) => {
    const name = series.getAttribute("data-name");
    const value = unpack(series, "data-values")[index] ?? "unknown";
    return row(name ? `${name}: ${value}` : value, series.getAttribute("class") ?? "");
  });
  if (!isMerged) return [...timeRows(place, [start]), ...values];
  return [...timeRows(place, [start, starts[index + 1] ?? place.end]), row("The highest:", "hint"), ...values];
}

/** @param {Place} place */
function eventRows(place) {
  const reach = EVENT_REACH_PX * place.secondsPerPixel;
  return [...place.charts.querySelectorAll("[data-at]")]
    .filter((event) => Math.abs(Number(event.getAttribute("data-at")) - place.time) <= reach)
    .map((event) => row(event.textContent ?? "", ""));
}

/**
 * @param {Place} place
 * @returns {Place | undefined} Where the drag began, once the pointer has left that place.
 */
function draggedFrom(place) {
  return dragStart && Math.abs(place.x - dragStart.x) >= MIN_DRAG_PX ? dragStart : undefined;
}

/** @param {Place | undefined} place */
function show(place) {
  if (pointedPlot && pointedPlot !== place?.plot) {
    pointedPlot.querySelector(".cursor")?.setAttribute("width", "0");
    pointedPlot.parentElement?.querySelector(".readout")?.setAttribute("hidden", "");
  }
  pointedPlot = place?.plot;
  const cursor = pointedPlot?.querySelector(".cursor");
  const readout = pointedPlot?.parentElement?.querySelector(".readout");
  if (!place || !cursor || !readout) return;

  const start = draggedFrom(place);
  cursor.classList.toggle("dragged", start !== undefined);
  cursor.setAttribute("x", `${100 * Math.min(place.part, start?.part ?? 1)}%`);
  cursor.setAttribute("width", start ? `${100 * Math.abs(place.part - start.part)}%` : "1");
  const rows = start ? timeRows(place, range(start, place)) : [...pointRows(place), ...eventRows(place)];
  readout.replaceChildren(...rows);
  readout.classList.toggle("left", place.part > 0.45);
  readout.removeAttribute("hidden");
}

/**
 * @param {Place} start
 * @param {Place} end
 * @returns {[number, number]}
 */
function range(start, end) {
  return [Math.floor(Math.min(start.time, end.time)), Math.floor(Math.max(start.time, end.time)) + 1];
}

/**
 * @param {Place} start
 * @param {Place} end
 */
function zoom(start, end) {
  /** @param {number} time */
  const inUtc = (time) => new Date(time * 1000).toISOString().replace(".000", "");
  const [from, to] = range(start, end);
  const url = new URL(start.charts.getAttribute("data-zoom") ?? "", location.href);
  url.searchParams.set("from", inUtc(from));
  url.searchParams.set("to", inUtc(to));
  location.assign(url);
}

document.addEventListener("pointerdown", (event) => {
  dragStart = undefined;
  const place = placeOf(event);
  if (event.button === 0) dragStart = place;
  show(place);
});

document.addEventListener("pointermove", (event) => show(placeOf(event)));

document.addEventListener("pointerup", (event) => {
  const place = placeOf(event);
  const start = place && draggedFrom(place);
  dragStart = undefined;
  if (place && start) zoom(start, place);
});

function cancel() {
  dragStart = undefined;
  show(undefined);
}

document.addEventListener("pointercancel", cancel);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") cancel();
});
