// Walks the tree as a person sees it, through shadow roots, and gives each element a handle by which the harness can
// name it.
//
// A form's fields hide the form's own members: with a field named "children", `form.children` is that field. So every
// form that this file gives out is guarded, and the linter makes the other files walk the tree only through this one.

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
/** @type {WeakMap<Node, HTMLFormElement>} */
const guardsByForm = new WeakMap();
/** @type {WeakMap<Node, HTMLFormElement>} */
const formsByGuard = new WeakMap();

/** @type {ProxyHandler<HTMLFormElement>} */
const READ_THROUGH_PROTOTYPE = {
  get(form, name) {
    const member = Reflect.get(HTMLFormElement.prototype, name, form);
    return typeof member === "function" ? member.bind(form) : member;
  },
};

/**
 * @template {Node | null | undefined} T
 * @param {T} node
 * @returns {T} for a form, a proxy whose members no field can hide; any other node as it is
 */
export function guarded(node) {
  if (!(node instanceof HTMLFormElement) || formsByGuard.has(node)) return node;
  const guard = guardsByForm.get(node) ?? new Proxy(node, READ_THROUGH_PROTOTYPE);
  guardsByForm.set(node, guard);
  formsByGuard.set(guard, node);
  return /** @type {T & HTMLFormElement} */ (guard);
}

/**
 * @param {Element} element
 * @returns {Element} the element itself, for a function of the browser's that takes no proxy
 */
export function unguarded(element) {
  return formsByGuard.get(element) ?? element;
}

/**
 * @param {Element} element
 * @param {"::before" | "::after"} [pseudoElement]
 */
export function styleOf(element, pseudoElement) {
  return getComputedStyle(unguarded(element), pseudoElement);
}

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
 * @param {ParentNode} root
 * @returns {Generator<Element>} the elements inside it
 */
export function* allElements(root = document) {
  for (const found of root.querySelectorAll("*")) {
    const element = guarded(found);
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
  return parent instanceof Element ? guarded(parent) : null;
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
 * @param {Element | null} element
 * @param {string} selector
 * @returns {Element | undefined} the element or its nearest ancestor that the selector finds
 */
export function nearest(element, selector) {
  return selfAndAncestors(element).find((each) => each.matches(selector));
}

/**
 * @param {Element} element
 * @returns {Node[]} the children that are drawn
 */
export function childrenOf(element) {
  const slotted = element instanceof HTMLSlotElement ? element.assignedNodes({ flatten: true }) : [];
  return Array.from(slotted.length ? slotted : (shadowOf(element) ?? element).childNodes, guarded);
}

/** @param {Element} element */
export function childElementsOf(element) {
  return childrenOf(element).filter((node) => node instanceof Element);
}

/**
 * @param {Element} element
 * @param {"previousSibling" | "nextSibling" | "previousElementSibling" | "nextElementSibling"} side
 */
export function siblingOf(element, side) {
  return guarded(element[side]);
}

/**
 * @param {Point} point
 * @returns {Element | null} what a click there would reach
 */
export function elementAt({ x, y }) {
  let element = guarded(document.elementFromPoint(x, y));
  while (element) {
    const inner = guarded(shadowOf(element)?.elementFromPoint(x, y));
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

/** @returns {Element | null} */
export function focusedElement() {
  let element = guarded(document.activeElement);
  while (element) {
    const inner = guarded(shadowOf(element)?.activeElement);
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

/**
 * An element with `display: contents` has no box of its own, but its content shows.
 * @param {Element} element
 * @returns {boolean} whether it is laid out, on the screen or off it
 */
export function isRendered(element) {
  if (element.checkVisibility()) return true;
  const parent = parentOf(element);
  return styleOf(element).display === "contents" && !!parent && isRendered(parent);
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
