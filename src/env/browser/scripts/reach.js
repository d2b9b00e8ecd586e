// Where a pointer reaches an element, what it finds at a point, and how points cross into frames.

import { controlAround, describe } from "./describe.js";
import { elementAt, elementOf, handleOf, isFrame, lineage, overlap, viewport } from "./dom.js";

/** @import {Point, Rect} from "./dom.js" */

// The middle first, then towards each edge and corner of a box that is partly covered.
const SPOTS = [
  [0.5, 0.5], [0.15, 0.5], [0.85, 0.5], [0.5, 0.1], [0.5, 0.9], [0.1, 0.1], [0.9, 0.1], [0.1, 0.9], [0.9, 0.9],
];

/**
 * @param {Element} element
 * @param {Rect} clip the part of this frame that is on screen
 * @param {(hit: Element) => boolean} isRival says that a click there would work another control, inside this one
 * @returns {{point: Point, rect: Rect} | null} nothing if it is out of sight or covered
 */
export function reach(element, clip, isRival = () => false) {
  let shared = null;
  for (const box of boxesOf(element)) {
    const rect = overlap(box, clip);
    if (!rect) continue;
    for (const [across, down] of SPOTS) {
      const point = { x: Math.floor(rect.x + rect.width * across), y: Math.floor(rect.y + rect.height * down) };
      const line = lineage(elementAt(point));
      const depth = line.findIndex((each) => each === element || (each instanceof HTMLLabelElement && each.control === element));
      if (depth < 0) continue;
      if (!line.slice(0, depth).some(isRival)) return { point, rect };
      shared ??= { point, rect };
    }
  }
  return shared;
}

/**
 * A link around a floated picture has no box of its own, and a styled checkbox shows only its label.
 * @param {Element} element
 * @returns {Generator<Rect>}
 */
function* boxesOf(element) {
  if (element instanceof HTMLAreaElement) yield* areaBoxes(element);
  yield* element.getClientRects();
  for (const label of /** @type {HTMLInputElement} */ (element).labels ?? []) yield* label.getClientRects();
  if (element.localName === "a") for (const child of element.children) yield child.getBoundingClientRect();
}

/**
 * @param {HTMLAreaElement} area
 * @returns {Generator<Rect>}
 */
function* areaBoxes(area) {
  const numbers = area.coords.split(/[\s,]+/).map(Number);
  const [x, y, radius] = numbers;
  const corners = area.shape.startsWith("circ") ? [x - radius, y - radius, x + radius, y + radius] : numbers;
  const [xs, ys] = [0, 1].map((axis) => corners.filter((_, index) => index % 2 === axis));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const map = area.closest("map");
  for (const image of document.images) {
    if (![map?.name, map?.id].includes(image.useMap.slice(1))) continue;
    const box = image.getBoundingClientRect();
    yield { x: box.x + left, y: box.y + top, width: Math.max(...xs) - left, height: Math.max(...ys) - top };
  }
}

/**
 * @param {Element} frame
 * @returns {Point & {scale: number}} where its content begins, and how much it is enlarged
 */
export function placementOf(frame) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  const scale = box.width / /** @type {HTMLElement} */ (frame).offsetWidth || 1;
  const x = box.x + (frame.clientLeft + parseFloat(style.paddingLeft)) * scale;
  return { x, y: box.y + (frame.clientTop + parseFloat(style.paddingTop)) * scale, scale };
}

/**
 * @param {Element} frame
 * @param {Rect} clip
 * @returns {Rect | null} the part of the frame that is within the clip, in the frame's own pixels
 */
export function clipInside(frame, clip) {
  const { x, y, scale } = placementOf(frame);
  const inner = { x: (clip.x - x) / scale, y: (clip.y - y) / scale, width: clip.width / scale, height: clip.height / scale };
  return overlap(inner, { x: 0, y: 0, width: frame.clientWidth, height: frame.clientHeight });
}

/**
 * @param {string} handle a frame element
 * @param {Point[]} points inside it
 * @returns where the frame lies, and whether nothing here covers each point
 */
export function lookThrough(handle, points) {
  const frame = elementOf(handle);
  if (!frame) return null;
  const { x, y, scale } = placementOf(frame);
  return { x, y, scale, exposed: points.map((point) => elementAt({ x: x + point.x * scale, y: y + point.y * scale }) === frame) };
}

/**
 * @param {string} handle
 * @param {Point} listed where it was when it was listed
 * @returns {Point | null} that point if it still reaches the element, else where it has moved to
 */
export function locate(handle, listed) {
  const element = elementOf(handle);
  if (!element) return null;
  return lineage(elementAt(listed)).includes(element) ? listed : (reach(element, viewport())?.point ?? null);
}

/**
 * @param {Point} point
 * @returns what is there, with the point inside it if it is a frame
 */
export function hitAt(point) {
  const element = elementAt(point) ?? document.documentElement;
  if (!isFrame(element)) return { handle: handleOf(element), element: describeHit(element) };
  const { x, y, scale } = placementOf(element);
  const inside = { x: (point.x - x) / scale, y: (point.y - y) / scale };
  return { handle: handleOf(element), element: { role: "frame" }, inside };
}

/** @param {Element} element */
export function describeHit(element) {
  const control = controlAround(element);
  const isClickable = control.hasAttribute("onclick") || getComputedStyle(control).cursor === "pointer";
  const box = control.getBoundingClientRect();
  const fillsScreen = box.width * box.height > 0.9 * innerWidth * innerHeight && innerHeight > 400;
  if (fillsScreen && getComputedStyle(control).position === "fixed") return { role: "a layer that covers the page" };
  const description = describe(control, isClickable ? "clickable" : control instanceof HTMLImageElement ? "image" : "text");
  // The text of a whole panel says nothing about the spot that was hit.
  const isPanel = description.role === "text" && (control.childElementCount > 3 || control.matches("html, body"));
  return isPanel || (description.role === "text" && !description.label) ? { role: "empty space" } : description;
}
