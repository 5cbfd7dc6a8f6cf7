// Lets a search and a tail go on by themselves. Both only follow links of the page, each of which is one short read, so
// nothing goes on in cmak once the page is cancelled or closed.

const TAIL_PAUSE_MS = 1000;
const TAIL_ROWS = 500;

/** @type {AbortController | undefined} */
let running;

/**
 * @param {string} id
 * @param {Document} [page]
 */
function part(id, page = document) {
  const element = page.getElementById(id);
  if (!element) throw new Error(page.querySelector(".alert-danger")?.textContent ?? "cmak sent another page.");
  return element;
}

/**
 * @param {Document} page
 * @param {string} name
 */
function figure(page, name) {
  return Number(part("messages", page).getAttribute(`data-${name}`));
}

/** @param {number} number */
function spell(number) {
  return number.toLocaleString("en-US");
}

/**
 * Follows one of the page's links, and takes over the next page's remarks and those links that lead further.
 * @param {string} link
 * @param {string[]} further
 * @param {AbortSignal} signal
 */
async function follow(link, further, signal) {
  const url = new URL(part(link).getAttribute("href") ?? "", location.href);
  const page = new DOMParser().parseFromString(await (await fetch(url, { signal })).text(), "text/html");
  const known = [...part("remarks").children].map((remark) => remark.textContent);
  const remarks = [...part("remarks", page).children];
  // A search must not forget what an earlier stretch could not read.
  if (link === "tail") part("remarks").replaceChildren(...remarks);
  else part("remarks").append(...remarks.filter((remark) => !known.includes(remark.textContent)));
  for (const id of further) {
    const next = page.getElementById(id);
    if (next) document.getElementById(id)?.setAttribute("href", next.getAttribute("href") ?? "");
    else if (link !== "tail") document.getElementById(id)?.remove();
  }
  return page;
}

/** @param {AbortSignal} signal */
async function search(signal) {
  const [rows, bar] = [part("rows"), part("bar")];
  const growsDown = part("messages").hasAttribute("data-grows-down");
  const onward = part("resume").getAttribute("href")?.includes("after=") ? "newer" : "older";
  let [scanned, remaining] = [figure(document, "scanned"), figure(document, "remaining")];
  const report = () => {
    const left = remaining > 0 ? `; ${spell(remaining)} offsets are left` : "; that is all";
    part("progress").textContent = `${spell(rows.children.length)} found in ${spell(scanned)} searched${left}`;
    bar.setAttribute("value", String(scanned / (scanned + remaining || 1)));
    part("messages").setAttribute("data-scanned", String(scanned));
    part("messages").setAttribute("data-remaining", String(remaining));
  };
  bar.hidden = false;
  report();
  while (document.getElementById("resume") && rows.children.length < figure(document, "limit")) {
    const page = await follow("resume", ["resume", onward], signal);
    if (growsDown) rows.append(...part("rows", page).children);
    else rows.prepend(...part("rows", page).children);
    [scanned, remaining] = [scanned + figure(page, "scanned"), figure(page, "remaining")];
    report();
  }
  document.getElementById("resume")?.remove();
  part("none").textContent = "No record matches.";
}

/** @param {AbortSignal} signal */
async function tail(signal) {
  const rows = part("rows");
  let [shown, skipped] = [0, 0];
  // The page no longer ends where these would go on from.
  for (const id of ["older", "resume"]) document.getElementById(id)?.remove();
  part("none").textContent = "Waiting for records…";
  while (!signal.aborted) {
    if (!document.hidden) {
      const page = await follow("tail", ["tail"], signal);
      shown += part("rows", page).children.length;
      skipped += figure(page, "remaining");
      rows.prepend(...part("rows", page).children);
      while (rows.children.length > Math.max(TAIL_ROWS, figure(document, "limit"))) rows.lastElementChild?.remove();
      const gap = skipped > 0 ? `; ${spell(skipped)} offsets were skipped to keep up` : "";
      part("progress").textContent = `Live: ${spell(shown)} new${gap}`;
    }
    await new Promise((resolve) => setTimeout(resolve, TAIL_PAUSE_MS));
  }
}

/**
 * @param {(signal: AbortSignal) => Promise<void>} work
 * @param {string} stopLabel
 */
async function run(work, stopLabel) {
  running?.abort();
  const mine = new AbortController();
  running = mine;
  part("stop").textContent = stopLabel;
  [part("stop").hidden, part("links").hidden] = [false, true];
  let ending = "";
  try {
    await work(mine.signal);
  } catch (error) {
    ending = ` (stopped: ${error instanceof Error ? error.message : "it failed"})`;
  }
  if (running !== mine) return;
  part("progress").append(mine.signal.aborted ? " (stopped)" : ending);
  [part("stop").hidden, part("bar").hidden, part("links").hidden] = [true, true, false];
}

document.addEventListener("click", (event) => {
  const id = event.target instanceof Element ? event.target.id : "";
  if (id === "stop") running?.abort();
  if (id !== "tail" && id !== "resume") return;
  event.preventDefault();
  void (id === "tail" ? run(tail, "Stop") : run(search, "Cancel"));
});

if (document.getElementById("resume")) void run(search, "Cancel");
