// Keys that lead to a text box.

/**
 * Typing in a field is left alone.
 * @param {string} key
 * @param {() => Element | null} findBox
 */
export function onKey(key, findBox) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
    if (event.key !== key || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const box = findBox();
    if (!(box instanceof HTMLInputElement)) return;
    event.preventDefault();
    box.select();
    box.focus();
  });
}
