// Brings the page in line with a newer copy by changing only what differs, so that scroll, focus, selection and
// half-typed text survive.

/**
 * @param {Node} current
 * @param {Node} next Its children may be moved into `current`.
 */
export function morph(current, next) {
  if (!(current instanceof Element && next instanceof Element)) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  if (current.hasAttribute("data-own")) return;
  morphAttributes(current, next);
  // Rewriting the options would close the list under the operator's hand.
  if (!(current instanceof HTMLSelectElement)) morphChildren(current, next);
}

/**
 * @param {Element} current
 * @param {Element} next
 */
function morphAttributes(current, next) {
  for (const name of new Set([...current.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

/**
 * Pairs children of the same kind in their order, and drops the rest before placing any: a node that is moved loses
 * its focus and its scroll position, so as few as possible are.
 * @param {Element} current
 * @param {Element} next
 */
function morphChildren(current, next) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of current.childNodes) {
    const alike = spare.get(kind(child));
    if (alike) alike.push(child);
    else spare.set(kind(child), [child]);
  }
  const wanted = [...next.childNodes].map((child) => {
    const twin = spare.get(kind(child))?.shift();
    if (twin) morph(twin, child);
    return twin ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();

  /** @type {ChildNode | null} */
  let previous = null;
  for (const child of wanted) {
    if (child.parentNode !== current) {
      current.insertBefore(child, previous ? previous.nextSibling : current.firstChild);
    } else if (previous && previous.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_PRECEDING) {
      previous.after(child);
    }
    previous = child;
  }
}

/**
 * @param {Node} node
 * @returns {string}
 */
function kind(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const key = node.getAttribute("data-key") ?? node.getAttribute("id") ?? node.getAttribute("name") ?? "";
  return `${node.nodeName} ${key}`;
}
