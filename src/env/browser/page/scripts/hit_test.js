// Finds where a pointer can reach an element and what it finds at a point, and maps points into frames.

import { controlAround, describe } from "./describe.js";
import { childElementsOf, elementAt, elementOf, handleOf, isFrame, overlap } from "./dom.js";
import { selfAndAncestors, styleOf, viewport } from "./dom.js";
import { drawnBoxFor } from "./replaced_fields.js";

/** @import {Point, Rect} from "./dom.js" */

// These are shares of a box. The middle is tried first, and then each edge and corner, in case it is partly covered.
const CANDIDATE_POINTS = [
  [0.5, 0.5],
  [0.15, 0.5],
  [0.85, 0.5],
  [0.5, 0.1],
  [0.5, 0.9],
  [0.1, 0.1],
  [0.9, 0.1],
  [0.1, 0.9],
  [0.9, 0.9],
];

/**
 * @param {Element} element
 * @param {Rect} clip the part of this frame that is on screen
 * @param {(hit: Element) => boolean} isOtherControl whether a click there would operate another control inside this one
 * @returns {{point: Point, rect: Rect} | null} the point and its box, or null if the element is off screen or covered
 */
export function findClickPoint(element, clip, isOtherControl = () => false) {
  // A click on the label of a hidden select would not open the list that is drawn in its place.
  const drawnBox = element instanceof HTMLSelectElement && element.labels.length > 0 && drawnBoxFor(element);
  if (drawnBox) return findClickPoint(drawnBox, clip, (hit) => hit.matches("ul, ol, [role=listbox]"));
  /** @param {Element} each */
  const isElementOrItsLabel = (each) =>
    each === element || (each instanceof HTMLLabelElement && each.control === element);
  let fallback = null;
  for (const box of boxesOf(element)) {
    const rect = overlap(box, clip);
    if (!rect) continue;
    for (const [across, down] of CANDIDATE_POINTS) {
      const point = { x: Math.floor(rect.x + rect.width * across), y: Math.floor(rect.y + rect.height * down) };
      const path = selfAndAncestors(elementAt(point));
      const depth = path.findIndex(isElementOrItsLabel);
      if (depth < 0) continue;
      if (!path.slice(0, depth).some(isOtherControl)) return { point, rect };
      fallback ??= { point, rect };
    }
  }
  return fallback;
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
  if (element.localName === "a" || styleOf(element).display === "contents") {
    for (const child of childElementsOf(element)) yield child.getBoundingClientRect();
  }
}

/**
 * @param {HTMLAreaElement} area
 * @returns {Generator<Rect>}
 */
function* areaBoxes(area) {
  const numbers = area.coords.split(/[\s,]+/).map(Number);
  const [x, y, radius] = numbers;
  const corners = area.shape.startsWith("circ") ? [x - radius, y - radius, x + radius, y + radius] : numbers;
  const xs = corners.filter((_, index) => index % 2 === 0);
  const ys = corners.filter((_, index) => index % 2 === 1);
  const left = Math.min(...xs);
  const top = Math.min(...ys);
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
  const box = frame.getBoundingClientRect();
  const style = styleOf(frame);
  const scale = box.width / /** @type {HTMLElement} */ (frame).offsetWidth || 1;
  const x = box.x + (frame.clientLeft + parseFloat(style.paddingLeft)) * scale;
  const y = box.y + (frame.clientTop + parseFloat(style.paddingTop)) * scale;
  return { x, y, scale };
}

/**
 * @param {Element} frame
 * @param {Rect} clip
 * @returns {Rect | null} the part of the frame that is within the clip, in the frame's own pixels
 */
export function clipInside(frame, clip) {
  const { x, y, scale } = placementOf(frame);
  const inner = {
    x: (clip.x - x) / scale,
    y: (clip.y - y) / scale,
    width: clip.width / scale,
    height: clip.height / scale,
  };
  return overlap(inner, { x: 0, y: 0, width: frame.clientWidth, height: frame.clientHeight });
}

/**
 * @param {string} handle a frame element
 * @param {Point[]} points points inside the frame, in its own pixels
 * @returns where the frame lies, and whether nothing here covers each point
 */
export function measureFrame(handle, points) {
  const frame = elementOf(handle);
  if (!frame) return null;
  const { x, y, scale } = placementOf(frame);
  const exposed = points.map((point) => elementAt({ x: x + point.x * scale, y: y + point.y * scale }) === frame);
  return { x, y, scale, exposed };
}

/**
 * @param {string} handle
 * @param {Point} listedPoint where the element was when it was listed
 * @returns {Point | null} that point if it still reaches the element, or else where the element has moved to
 */
export function locate(handle, listedPoint) {
  const element = elementOf(handle);
  if (!element) return null;
  if (selfAndAncestors(elementAt(listedPoint)).includes(element)) return listedPoint;
  return findClickPoint(element, viewport())?.point ?? null;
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
  const isClickable = control.hasAttribute("onclick") || styleOf(control).cursor === "pointer";
  const box = control.getBoundingClientRect();
  const fillsScreen = box.width * box.height > 0.9 * innerWidth * innerHeight && innerHeight > 400;
  if (fillsScreen && styleOf(control).position === "fixed") return { role: "a layer that covers the page" };
  const plainRole = control instanceof HTMLImageElement ? "image" : "text";
  const description = describe(control, isClickable ? "clickable" : plainRole);
  if (description.role !== "text") return description;
  // The text of a whole panel says nothing about the spot that was hit.
  const isPanel = control.childElementCount > 3 || control.matches("html, body");
  return isPanel || !description.label ? { role: "empty space" } : description;
}
