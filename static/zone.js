// Tells the server the browser's time zone, and switches between that zone and UTC.

import { getCookie, setCookie } from "./cookies.js";

const COOKIE = "cmak-zone";
const UTC = "UTC";

/** Empty for a browser in UTC, so that `UTC` in the cookie is always the reader's own choice. */
const browserZone = (Intl.DateTimeFormat().resolvedOptions().timeZone ?? "").replace(/^(Etc\/)?UTC$/, "");

/** @returns {boolean} Whether the page was drawn in another zone than the next one will be. */
export function adoptBrowserZone() {
  const stored = getCookie(COOKIE);
  if (stored === UTC || stored === browserZone) return false;
  setCookie(COOKIE, browserZone);
  return true;
}

function switchZone() {
  const isFormEdited = document.querySelector("form[method=post] [data-own]") !== null;
  if (isFormEdited && !confirm("Switching the time zone loads the page again and clears the form. Switch?")) return;
  const isShownInUtc = document.getElementById("switch-zone")?.dataset.zone === UTC;
  setCookie(COOKIE, isShownInUtc ? browserZone : UTC);
  location.reload();
}

document.documentElement.toggleAttribute("data-has-zone", browserZone !== "" && navigator.cookieEnabled);
document.addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.id === "switch-zone") switchZone();
});
