// Gathers what a replay is compared by: the text on screen, and the parts of the page that move by themselves.

import { allElements, guarded, oneLine } from "./dom.js";
import { windowOf } from "./slides.js";

/** @import {Rect} from "./dom.js" */

const MAX_LINES = 500;
const MAX_MOVING_ELEMENTS = 100;
const MOVING_AFTER_MS = 1000;
const STILL_AFTER_MS = 15_000;
const ALWAYS_MOVING = "video, marquee, img[src*='.gif' i]";
// An element that fills more than this share of the screen holds the whole page, and only a part of it moves.
const MAX_MOVING_SHARE = 0.75;

/** @type {WeakMap<Element, number>} when each element first changed by itself */
const firstMoved = new WeakMap();
/** @type {Map<Element, number>} when each moving element last changed */
const lastMoved = new Map();

function forgetStillElements() {
  for (const [element, time] of lastMoved) {
    if (!element.isConnected || performance.now() - time >= STILL_AFTER_MS) lastMoved.delete(element);
  }
}

/**
 * @param {Iterable<Node>} nodes
 * @returns {Set<Element>} each node, or its parent if it is not an element; the body and the root are left out
 */
function elementsHolding(nodes) {
  // eslint-disable-next-line no-restricted-properties -- only text is asked for its parent, which is then guarded
  const elements = [...nodes].flatMap((node) => guarded(node instanceof Element ? node : node.parentElement) ?? []);
  return new Set(elements.filter((element) => element !== document.body && element !== document.documentElement));
}

/**
 * A late result also comes with no action, and perhaps in pieces. So an element counts as moving only if it
 * goes on changing.
 * @param {Node[]} nodes nodes that have just changed, though no action caused it
 */
export function noteBackgroundChanges(nodes) {
  forgetStillElements();
  for (const element of elementsHolding(nodes)) {
    const first = firstMoved.get(element) ?? performance.now();
    firstMoved.set(element, first);
    if (performance.now() - first > MOVING_AFTER_MS) noteMoving(element);
  }
}

/** @param {Element} element */
export function noteMoving(element) {
  if (lastMoved.has(element) || lastMoved.size < MAX_MOVING_ELEMENTS) lastMoved.set(element, performance.now());
}

/**
 * @param {Element} element
 * @returns {Rect}
 */
function wholePixels(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: Math.round(x), y: Math.round(y), width: Math.round(width), height: Math.round(height) };
}

/**
 * @param {Element} element
 * @returns {string[]} the texts that are directly in it
 */
function linesOf(element) {
  const texts = [];
  // eslint-disable-next-line no-restricted-properties -- only text is used
  for (const node of element.childNodes) {
    const text = node instanceof Text && oneLine(node.data, 300);
    if (text) texts.push(text);
  }
  return texts.length && element.checkVisibility({ visibilityProperty: true }) ? texts : [];
}

/** @returns {string[]} each text that a scene would have if the whole frame were on screen */
export function allLines() {
  const texts = new Set([...allElements()].flatMap(linesOf));
  return [...texts].slice(0, 20 * MAX_LINES);
}

/** @returns {Element[]} the elements that an animation is changing */
function animatedElements() {
  const elements = [];
  for (const { effect, playState } of document.getAnimations()) {
    const isChanging = playState === "running" || effect?.getTiming().iterations === Infinity;
    if (isChanging && effect instanceof KeyframeEffect && effect.target) elements.push(guarded(effect.target));
  }
  return elements;
}

/**
 * Spacers and headings are GIFs too, but a GIF that moves is seldom tiny.
 * @param {Element} element
 */
function isMovingMedia(element) {
  return element.matches(ALWAYS_MOVING) && element.clientWidth * element.clientHeight > 2500;
}

/** @param {Element} element */
function holdsPage(element) {
  const { width, height } = element.getBoundingClientRect();
  const areaOnScreen = Math.min(width, innerWidth) * Math.min(height, innerHeight);
  return areaOnScreen > MAX_MOVING_SHARE * screen.width * screen.height;
}

/** @param {Element[]} visible */
export function scene(visible) {
  const lines = visible.flatMap((element) => linesOf(element).map((text) => ({ text, rect: wholePixels(element) })));
  forgetStillElements();
  // `timer_changes.js` keeps this set.
  const changedByTimers = elementsHolding(Reflect.get(globalThis, Symbol.for("gilnun.changedByTimers")) ?? []);
  const changed = new Set([...lastMoved.keys(), ...changedByTimers]);
  const animated = new Set([...animatedElements(), ...visible.filter(isMovingMedia)]);
  const moving = [
    ...[...changed].filter((element) => element instanceof HTMLCanvasElement || !holdsPage(element)),
    ...animated,
  ]
    .flatMap((element) => [...new Set([element, holdsPage(windowOf(element)) ? element : windowOf(element)])])
    .map(wholePixels)
    .filter(({ width, height }) => width * height > 0);
  // The PDF viewer's bar shows the address of a blob, which is random.
  const showsBlobPdf = document.contentType === "application/pdf" && location.protocol === "blob:";
  if (showsBlobPdf) moving.push({ x: 0, y: 0, width: innerWidth, height: 56 });
  return { lines: lines.slice(0, MAX_LINES), moving: moving.slice(0, MAX_MOVING_ELEMENTS) };
}
