// Tells a virtual list, which holds only the rows that are near the screen, and leaves empty space for the others.

import { allElements, childElementsOf, childrenOf, styleOf } from "./dom.js";

const MIN_ROWS = 3;
// Less empty space than this may be only a margin.
const MIN_EMPTY_PIXELS = 300;

/**
 * @param {Element} element
 * @returns {boolean} whether it is such a list, or the area that scrolls one
 */
export function hasUnloadedRows(element) {
  if (element.scrollHeight < MIN_EMPTY_PIXELS || element.matches("html, body") || element.scrollWidth > 100_000)
    return false;
  const scrolls = element.scrollHeight > element.clientHeight + 100 && styleOf(element).overflowY !== "visible";
  if (!scrolls && !reservesSpace(element)) return false;
  const boxes = [...allElements(element)].filter(showsSomething).map((each) => each.getBoundingClientRect());
  const filled = boxes.filter((box) => box.height > 0);
  if (new Set(filled.map((box) => Math.round(box.top / 10))).size < MIN_ROWS) return false;
  const top = filled.reduce((highest, box) => Math.min(highest, box.top), Infinity);
  const bottom = filled.reduce((lowest, box) => Math.max(lowest, box.bottom), -Infinity);
  const screenful = Math.min(element.clientHeight, innerHeight);
  return element.scrollHeight - (bottom - top) > Math.max(MIN_EMPTY_PIXELS, screenful);
}

/**
 * A list that scrolls with the page gets its padding from a script, or its height and the places of its rows.
 * @param {Element} element
 */
function reservesSpace(element) {
  if (!(element instanceof HTMLElement) || !element.hasAttribute("style")) return false;
  const { height, paddingTop, paddingBottom } = element.style;
  if ([paddingTop, paddingBottom].some((padding) => parseFloat(padding) > innerHeight)) return true;
  /** @param {Element} child */
  const isPlaced = (child) => styleOf(child).position === "absolute" || styleOf(child).transform !== "none";
  const children = childElementsOf(element);
  return parseFloat(height) > 2 * innerHeight && children.length > 0 && children.every(isPlaced);
}

/** @param {Element} element */
function showsSomething(element) {
  if (element.matches("img, svg, canvas, video, iframe, input, textarea")) return true;
  return childrenOf(element).some((node) => node instanceof Text && node.data.trim());
}
