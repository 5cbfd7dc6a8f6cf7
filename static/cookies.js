// The reader's preferences, which the server reads when it draws a page.

const YEAR_SECONDS = 365 * 24 * 3600;

/** @param {string} name */
export function getCookie(name) {
  return document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
}

/**
 * It holds for every page under the console's context path.
 * @param {string} name
 * @param {string} value
 */
export function setCookie(name, value) {
  const path = document.getElementById("home")?.getAttribute("href")?.replace(/\/$/, "") || "/";
  document.cookie = `${name}=${value}; path=${path}; max-age=${YEAR_SECONDS}; samesite=lax`;
}
