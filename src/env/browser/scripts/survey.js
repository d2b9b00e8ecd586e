// Lists this frame's controls, frames and scrolling areas that are on screen.

import { watchRoot } from "./activity.js";
import { describe, roleOf } from "./describe.js";
import { everyElement, handleOf, isFrame, lineage, overlap, parentOf, shadowOf, viewport } from "./dom.js";
import { gist } from "./gist.js";
import { clipInside, reach } from "./reach.js";
import { scene } from "./scene.js";
import { scrollers } from "./scroll.js";

/** @import {Rect} from "./dom.js" */

const HANDLERS = "[onclick], [onmousedown], [onmouseup], [ondblclick], [draggable=true]";
// These may have no box of their own and still be in reach.
const BOXLESS = "a, area, input, select";

/** @type {Element[]} */
let lastSeen = [];
/** @type {Element[]} */
let lastAsked = [];

/**
 * @param {Rect} clip
 * @returns {Element[]}
 */
function inSight(clip) {
  /** @param {Element} element */
  const isInSight = (element) => {
    const box = element.getBoundingClientRect();
    if (overlap(box, clip)) return true;
    // A restyled checkbox is often moved far off the page, and only its label stays.
    return box.width < 2 || box.height < 2 ? element.matches(BOXLESS) : element instanceof HTMLInputElement;
  };
  return Array.from(everyElement()).filter(isInSight);
}

/**
 * Elements that only the browser can say more about: whether they listen for clicks, or hide a closed shadow root.
 * @param {Rect | null} clip
 * @param {boolean} anyListens some element in the document has a listener
 */
export function unexplained(clip, anyListens) {
  /** @param {Element} element */
  const mayHideRoot = (element) =>
    !shadowOf(element) && (element.localName.includes("-") || (element.matches("div, span") && !element.firstChild));
  /** @param {Element} element one in or around a control is not listed for a listener, so there is no need to ask */
  const standsAlone = (element) => !roleOf(element) && !element.closest("a[href], button") && !element.querySelector("a[href], button");
  lastSeen = inSight(clip ?? viewport());
  lastAsked = lastSeen.filter((element) => mayHideRoot(element) || (anyListens && standsAlone(element)));
  return lastAsked;
}

/**
 * @param {Rect | null} given the part of this frame that is on screen; all of it for the top frame
 * @param {number[]} listening places in the last `unexplained` list
 */
export function survey(given, listening) {
  const clip = given ?? viewport();
  // Only a root that the browser has just handed over can have brought more into sight.
  const visible = lastAsked.some(shadowOf) ? inSight(clip) : lastSeen;
  const controls = controlsAmong(visible, new Set(listening.map((index) => lastAsked[index])), clip);
  const entries = [];
  for (const element of visible) {
    const shadow = shadowOf(element);
    if (shadow) watchRoot(shadow);
    const inner = isFrame(element) && element.checkVisibility({ visibilityProperty: true }) && clipInside(element, clip);
    if (inner) entries.push({ handle: handleOf(element), clip: inner });
    const spot = controls.has(element) && reach(element, clip, (hit) => controls.has(hit));
    if (spot) entries.push({ handle: handleOf(element), control: { ...describe(element, "clickable"), ...spot } });
  }
  return { entries, scrollers: scrollers(visible, clip), gist: gist(), scene: scene(visible) };
}

/**
 * @param {Element[]} visible
 * @param {Set<Element>} listening
 * @param {Rect} clip
 * @returns {Set<Element>} those whose markup makes them controls, and those that only scripts do
 */
function controlsAmong(visible, listening, clip) {
  const marked = new Set(visible.filter((element) => roleOf(element) && !isFadedOut(element)));
  const hinted = visible.filter((element) => !roleOf(element) && (looksClickable(element) || listening.has(element)));
  /** @type {Map<Element, Element[]>} */
  const inside = new Map(hinted.map((element) => [element, []]));
  for (const control of [...marked, ...hinted]) {
    for (const ancestor of lineage(parentOf(control))) inside.get(ancestor)?.push(control);
  }
  /** @param {Element} element */
  const isOwnControl = (element) => {
    const [held, box] = [inside.get(element) ?? [], element.getBoundingClientRect()];
    if (element instanceof HTMLLabelElement && element.control) return false;
    if (isFadedOut(element) || isFrame(element) || box.width * box.height > 0.6 * clip.width * clip.height + 90_000) return false;
    if (lineage(element).some((ancestor) => marked.has(ancestor))) return false;
    // A listener around other controls is there for their sake, and a wrapper with the same text is the same control.
    if (!looksClickable(element)) return held.length === 0;
    return !held.some((control) => marked.has(control) && control.textContent?.trim() === element.textContent?.trim());
  };
  return new Set([...marked, ...hinted.filter(isOwnControl)]);
}

/** @param {Element} element */
function looksClickable(element) {
  /** @param {Element | null} each */
  const invites = (each) => !!each && /^(pointer|grab|move|ew-resize)$/.test(getComputedStyle(each).cursor);
  return element.matches(HANDLERS) || (invites(element) && !invites(parentOf(element)));
}

/**
 * A see-through field over a drawn one is how sites restyle fields, so those count as visible.
 * @param {Element} element
 */
function isFadedOut(element) {
  const judged = element.matches("input, select, area") ? parentOf(element) : element;
  return !!judged?.checkVisibility() && !judged.checkVisibility({ opacityProperty: true });
}
