// Lists this frame's controls, frames and scrolling areas that are on screen.

import { observeRoot } from "./activity.js";
import { describe, roleOf } from "./describe.js";
import { allElements, handleOf, isFrame, overlap, parentOf, selfAndAncestors, shadowOf, viewport } from "./dom.js";
import { clipInside, findClickPoint } from "./hit_test.js";
import { scene } from "./scene.js";
import { scrollers } from "./scroll.js";
import { summarize } from "./summary.js";

/** @import {Rect} from "./dom.js" */

const HANDLERS = "[onclick], [onmousedown], [onmouseup], [ondblclick], [draggable=true]";
// These elements may have no box of their own and still be clickable.
const BOXLESS = "a, area, input, select";

/** @type {Element[]} */
let lastVisible = [];
/** @type {Element[]} */
let lastInspected = [];

/**
 * @param {Rect} clip
 * @returns {Element[]}
 */
function visibleElements(clip) {
  /** @param {Element} element */
  const isVisible = (element) => {
    const box = element.getBoundingClientRect();
    if (overlap(box, clip)) return true;
    // A restyled checkbox is often moved far off the page, and only its label stays.
    return box.width < 2 || box.height < 2 ? element.matches(BOXLESS) : element instanceof HTMLInputElement;
  };
  return Array.from(allElements()).filter(isVisible);
}

/**
 * Lists the elements that only the browser can say more about: whether they listen for clicks, or hide a closed
 * shadow root.
 * @param {Rect | null} clip
 * @param {boolean} anyListens whether some element in the document has a listener
 */
export function elementsToInspect(clip, anyListens) {
  /** @param {Element} element */
  const mayHideRoot = (element) =>
    !shadowOf(element) && (element.localName.includes("-") || (element.matches("div, span") && !element.firstChild));
  // An element in or around a control is not listed for its listener, so there is no need to ask about it.
  /** @param {Element} element */
  const standsAlone = (element) =>
    !roleOf(element) && !element.closest("a[href], button") && !element.querySelector("a[href], button");
  lastVisible = visibleElements(clip ?? viewport());
  lastInspected = lastVisible.filter((element) => mayHideRoot(element) || (anyListens && standsAlone(element)));
  return lastInspected;
}

/**
 * @param {Rect | null} givenClip the part of this frame that is on screen, or null for the top frame
 * @param {number[]} listening the indexes of the elements that listen for clicks, in the last `elementsToInspect` list
 */
export function scanFrame(givenClip, listening) {
  const clip = givenClip ?? viewport();
  // Only a root that the browser has just handed over can have made more elements visible.
  const visible = lastInspected.some(shadowOf) ? visibleElements(clip) : lastVisible;
  const listeners = new Set(listening.map((index) => lastInspected[index]));
  const controls = controlsAmong(visible, listeners, clip);
  const elements = [];
  for (const element of visible) {
    const shadow = shadowOf(element);
    if (shadow) observeRoot(shadow);
    if (isFrame(element) && element.checkVisibility({ visibilityProperty: true })) {
      const innerClip = clipInside(element, clip);
      if (innerClip) elements.push({ handle: handleOf(element), clip: innerClip });
    }
    const spot = controls.has(element) && findClickPoint(element, clip, (hit) => controls.has(hit));
    if (spot) elements.push({ handle: handleOf(element), control: { ...describe(element, "clickable"), ...spot } });
  }
  return { elements, scrollers: scrollers(visible, clip), summary: summarize(), scene: scene(visible) };
}

/**
 * @param {Element[]} visible
 * @param {Set<Element>} listening
 * @param {Rect} clip
 * @returns {Set<Element>} the elements that their markup makes controls, and those that only scripts make clickable
 */
function controlsAmong(visible, listening, clip) {
  const marked = new Set(visible.filter((element) => roleOf(element) && !isFadedOut(element)));
  const hinted = visible.filter((element) => !roleOf(element) && (looksClickable(element) || listening.has(element)));
  /** @type {Map<Element, Element[]>} */
  const inside = new Map(hinted.map((element) => [element, []]));
  for (const control of [...marked, ...hinted]) {
    for (const ancestor of selfAndAncestors(parentOf(control))) inside.get(ancestor)?.push(control);
  }
  /** @param {Element} element */
  const isOwnControl = (element) => {
    const innerControls = inside.get(element) ?? [];
    const box = element.getBoundingClientRect();
    const isHuge = box.width * box.height > 0.6 * clip.width * clip.height + 90_000;
    if (element instanceof HTMLLabelElement && element.control) return false;
    if (isFadedOut(element) || isFrame(element) || isHuge) return false;
    if (selfAndAncestors(element).some((ancestor) => marked.has(ancestor))) return false;
    // A listener around other controls is there for their sake, and a wrapper with the same text is the same control.
    if (!looksClickable(element)) return innerControls.length === 0;
    const text = element.textContent?.trim();
    return !innerControls.some((control) => marked.has(control) && control.textContent?.trim() === text);
  };
  return new Set([...marked, ...hinted.filter(isOwnControl)]);
}

/** @param {Element} element */
function looksClickable(element) {
  /** @param {Element | null} each */
  const hasClickCursor = (each) => !!each && /^(pointer|grab|move|ew-resize)$/.test(getComputedStyle(each).cursor);
  return element.matches(HANDLERS) || (hasClickCursor(element) && !hasClickCursor(parentOf(element)));
}

/**
 * A see-through field over a drawn one is how sites restyle fields, so those count as visible.
 * @param {Element} element
 */
function isFadedOut(element) {
  const tested = element.matches("input, select, area") ? parentOf(element) : element;
  return !!tested?.checkVisibility() && !tested.checkVisibility({ opacityProperty: true });
}
