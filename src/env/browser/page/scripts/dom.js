// Walks the tree as a person sees it, through shadow roots, and gives each element a handle by which the harness can
// name it.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Rect */

/** @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @type {WeakMap<Element, string>} */
const handles = new WeakMap();
/** @type {WeakRef<Element>[]} */
const elementsByIndex = [];
// This is part of every handle, so that a handle from an earlier document names nothing in this one.
const documentId = Math.random().toString(36).slice(2);

/**
 * @param {Element} element
 * @returns {string}
 */
export function handleOf(element) {
  let handle = handles.get(element);
  if (handle === undefined) {
    handle = `${documentId}:${elementsByIndex.length}`;
    elementsByIndex.push(new WeakRef(element));
    handles.set(element, handle);
  }
  return handle;
}

/**
 * @param {string} handle
 * @returns {Element | null} the element, or null once it has left the page
 */
export function elementOf(handle) {
  const [id, index] = handle.split(":");
  const element = id === documentId ? elementsByIndex[Number(index)]?.deref() : null;
  return element?.isConnected ? element : null;
}

/** @param {ShadowRoot} root a closed shadow root, which only the browser can hand over */
export function registerClosedRoot(root) {
  closedRoots.set(root.host, root);
}

/**
 * @param {Element} element
 * @returns {ShadowRoot | undefined}
 */
export function shadowOf(element) {
  return element.shadowRoot ?? closedRoots.get(element);
}

/**
 * @param {Document | ShadowRoot} root
 * @returns {Generator<Element>}
 */
export function* allElements(root = document) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    const shadow = shadowOf(element);
    if (shadow) yield* allElements(shadow);
  }
}

/**
 * @param {Element} element
 * @returns {Element | null}
 */
export function parentOf(element) {
  const parent = element.assignedSlot ?? element.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  return parent instanceof Element ? parent : null;
}

/**
 * @param {Element | null} element
 * @returns {Element[]} the element and its ancestors, innermost first
 */
export function selfAndAncestors(element) {
  const path = [];
  for (let current = element; current; current = parentOf(current)) path.push(current);
  return path;
}

/**
 * @param {Element} element
 * @returns {Iterable<Node>} the children that are drawn
 */
export function childrenOf(element) {
  const slotted = element instanceof HTMLSlotElement ? element.assignedNodes({ flatten: true }) : [];
  return slotted.length ? slotted : (shadowOf(element) ?? element).childNodes;
}

/**
 * @param {Point} point
 * @returns {Element | null} what a click there would reach
 */
export function elementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  while (element) {
    const inner = shadowOf(element)?.elementFromPoint(x, y);
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

/** @returns {Element | null} */
export function focusedElement() {
  let element = document.activeElement;
  while (element) {
    const inner = shadowOf(element)?.activeElement;
    if (!inner) break;
    element = inner;
  }
  return element;
}

/** @param {Element} element */
export function isFrame(element) {
  if (element instanceof HTMLObjectElement) return !!element.contentWindow;
  return ["iframe", "frame", "embed"].includes(element.localName);
}

/** @returns {Rect} */
export function viewport() {
  return { x: 0, y: 0, width: innerWidth, height: innerHeight };
}

/**
 * @param {Rect} a
 * @param {Rect} b
 * @returns {Rect | null} the part that is in both, or null if it is less than two pixels wide or high
 */
export function overlap(a, b) {
  const x = Math.max(a.x, b.x);
  const y = Math.max(a.y, b.y);
  const width = Math.min(a.x + a.width, b.x + b.width) - x;
  const height = Math.min(a.y + a.height, b.y + b.height) - y;
  return width >= 2 && height >= 2 ? { x, y, width, height } : null;
}

/**
 * @param {string | null | undefined} text
 * @returns {string} the text as one line in NFC, cut after `limit` characters
 */
export function oneLine(text, limit = 80) {
  const line = (text ?? "")
    .slice(0, limit * 20)
    .replace(/[\s\u200b]+/g, " ")
    .trim()
    .normalize();
  return (line.length > limit ? `${line.slice(0, limit)}…` : line).toWellFormed();
}
