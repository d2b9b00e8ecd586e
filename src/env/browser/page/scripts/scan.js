// Lists this frame's controls, frames and scrolling areas that are on screen.

import { observeRoot } from "./activity.js";
import { watchCanvasesIn } from "./canvas.js";
import { controlsAmong } from "./controls.js";
import { describe, roleOf } from "./describe.js";
import { allElements, elementOf, handleOf, isFrame, oneLine, overlap, shadowOf, unguarded, viewport } from "./dom.js";
import { selfAndAncestors } from "./dom.js";
import { clipInside, findClickPoint } from "./hit_test.js";
import { animationTimes } from "./long_animations.js";
import { scene } from "./scene.js";
import { scrollers } from "./scroll.js";
import { slidesTimeLeft } from "./slides.js";
import { summarize } from "./summary.js";
import { mayHideRoot } from "./text.js";

/** @import {Point, Rect} from "./dom.js" */

/**
 * What the browser knows of the frame's click listeners. Elements are given by their indexes in the last list from
 * `elementsToInspect`.
 * @typedef {object} ListenerReport
 * @property {number[]} listening the elements that have a listener, or that jQuery delegates one to
 * @property {[number | null, string][]} selectors what the listeners of each element, or of the page, look for
 * @property {boolean} pageListens whether the document or the window has a listener
 */

// These elements may have no box of their own and still be clickable.
const BOXLESS = "a, area, input, select";
const MIN_LIST_WIDTH = 300;
const MAX_ROW_HEIGHT = 100;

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
    // A list whose items all float has no height, but it may hold their listener.
    if (box.height < 2 && element.childElementCount > 1 && overlap({ ...box.toJSON(), height: 2 }, clip)) return true;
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
  // An element in a control is not listed for its listener, and nor is one that holds little but a control.
  /** @param {Element} element */
  const mayMatter = (element) => {
    if (roleOf(element) || element.closest("a[href], button")) return false;
    return (
      !element.querySelector("a[href], button") || element.matches("body, li, tr, :has(> :nth-child(3), ul, table)")
    );
  };
  lastVisible = visibleElements(clip ?? viewport());
  lastInspected = lastVisible.filter((element) => mayHideRoot(element) || (anyListens && mayMatter(element)));
  return lastInspected.map(unguarded);
}

/**
 * @param {Rect | null} givenClip the part of this frame that is on screen, or null for the top frame
 * @param {ListenerReport} report
 */
export function scanFrame(givenClip, report) {
  const clip = givenClip ?? viewport();
  // Only a root that the browser has just handed over can have made more elements visible.
  const visible = lastInspected.some(shadowOf) ? visibleElements(clip) : lastVisible;
  const listeners = {
    elements: new Set(report.listening.map((index) => lastInspected[index])),
    delegations: report.selectors.map(([index, selector]) => ({
      root: index === null ? document : lastInspected[index],
      selector,
    })),
    pageListens: report.pageListens,
  };
  const controls = controlsAmong(visible, listeners, clip);
  const elements = [];
  for (const element of visible) {
    const shadow = shadowOf(element);
    if (shadow) {
      observeRoot(shadow);
      watchCanvasesIn(shadow);
    }
    if (isFrame(element) && element.checkVisibility({ visibilityProperty: true })) {
      const innerClip = clipInside(element, clip);
      if (innerClip) elements.push({ handle: handleOf(element), clip: innerClip });
    }
    const spot = controls.has(element) && findClickPoint(element, clip, (hit) => controls.has(hit));
    if (spot) elements.push({ handle: handleOf(element), control: { ...describe(element, "clickable"), ...spot } });
  }
  const content = scene(visible);
  tellTwinsApart(elements, content.lines);
  return {
    elements,
    scrollers: scrollers(visible, clip),
    summary: summarize(),
    scene: content,
    animations: animationTimes(),
    slides_ms: slidesTimeLeft(),
  };
}

/**
 * Of several controls with one role and label, a tooltip often says which is which. A checkbox is known by the text in
 * its row.
 * @param {{handle: string, control?: {role: string, label: string, also?: string, point: Point}}[]} elements
 * @param {{text: string, rect: Rect}[]} lines the texts on screen
 */
function tellTwinsApart(elements, lines) {
  const names = elements.map(({ control }) => `${control?.role} ${control?.label}`);
  for (const [index, { handle, control }] of elements.entries()) {
    const element = elementOf(handle);
    if (!control || !element || names.indexOf(names[index]) === names.lastIndexOf(names[index])) continue;
    const name = oneLine(
      control.role === "checkbox" ? rowText(element, control.point, lines) : element.getAttribute("title"),
    );
    if (name && !control.label.includes(name)) control.also ??= name;
  }
}

/**
 * A grid may keep its checkboxes in another table than its other cells, so the row is found by its place.
 * @param {Element} checkbox
 * @param {Point} point
 * @param {{text: string, rect: Rect}[]} lines
 */
function rowText(checkbox, point, lines) {
  const boxes = selfAndAncestors(checkbox).map((each) => each.getBoundingClientRect());
  const list = boxes.find((box) => box.width > MIN_LIST_WIDTH);
  const strip = list && { x: list.x, y: point.y - 2, width: list.width, height: 4 };
  const inRow = lines.filter(({ rect }) => strip && rect.height < MAX_ROW_HEIGHT && overlap(rect, strip));
  const texts = inRow.sort((a, b) => a.rect.x - b.rect.x).map(({ text }) => text);
  return oneLine(texts.join(" "), 40);
}
