// The tree as a person meets it, through shadow roots, and handles by which the harness names an element.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Rect */

/** @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @type {WeakMap<Element, string>} */
const handles = new WeakMap();
/** @type {WeakRef<Element>[]} */
const held = [];
// Keeps a handle from an earlier document from naming something in this one.
const documentMark = Math.random().toString(36).slice(2);

/**
 * @param {Element} element
 * @returns {string}
 */
export function handleOf(element) {
  const handle = handles.get(element) ?? `${documentMark}:${held.push(new WeakRef(element)) - 1}`;
  handles.set(element, handle);
  return handle;
}

/**
 * @param {string} handle
 * @returns {Element | null} nothing once it has left the page
 */
export function elementOf(handle) {
  const [mark, index] = handle.split(":");
  const element = mark === documentMark ? held[Number(index)]?.deref() : null;
  return element?.isConnected ? element : null;
}

/** @param {ShadowRoot} root a closed one, which only the browser can hand over */
export function adoptRoot(root) {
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
export function* everyElement(root = document) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    const shadow = shadowOf(element);
    if (shadow) yield* everyElement(shadow);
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
 * @returns {Element[]} it and its ancestors, innermost first
 */
export function lineage(element) {
  const line = [];
  for (let current = element; current; current = parentOf(current)) line.push(current);
  return line;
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
  for (let inner; element && (inner = shadowOf(element)?.elementFromPoint(x, y)) && inner !== element; ) {
    element = inner;
  }
  return element;
}

/** @returns {Element | null} */
export function focusedElement() {
  let element = document.activeElement;
  for (let inner; element && (inner = shadowOf(element)?.activeElement); ) element = inner;
  return element;
}

/** @param {Element} element */
export function isFrame(element) {
  return ["iframe", "frame", "embed"].includes(element.localName) || (element instanceof HTMLObjectElement && !!element.contentWindow);
}

/** @returns {Rect} */
export function viewport() {
  return { x: 0, y: 0, width: innerWidth, height: innerHeight };
}

/**
 * @param {Rect} a
 * @param {Rect} b
 * @returns {Rect | null} nothing if less than two pixels each way are in both
 */
export function overlap(a, b) {
  const [x, y] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  const width = Math.min(a.x + a.width, b.x + b.width) - x;
  const height = Math.min(a.y + a.height, b.y + b.height) - y;
  return width >= 2 && height >= 2 ? { x, y, width, height } : null;
}

/**
 * @param {string | null | undefined} text
 * @returns {string} one composed line of at most `limit` characters
 */
export function tidy(text, limit = 80) {
  const line = (text ?? "").slice(0, limit * 20).replace(/[\s\u200b]+/g, " ").trim().normalize();
  return (line.length > limit ? `${line.slice(0, limit)}…` : line).toWellFormed();
}
