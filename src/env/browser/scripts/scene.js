// What a replay is compared by: the text in sight, and the parts of the page that move by themselves.

import { everyElement, tidy } from "./dom.js";

/** @import {Rect} from "./dom.js" */

const MOST_LINES = 500;
const MOST_MOVERS = 100;
const ARRIVAL_MS = 1000;
const STILL_MS = 15_000;
const ALWAYS_MOVING = "video, marquee, img[src*='.gif' i]";
// Leaving out more than this share of the screen would leave nothing to compare.
const LARGEST_MOVER = 0.75;

/** @type {WeakMap<Element, number>} when each first changed by itself */
const firstMoved = new WeakMap();
/** @type {Map<Element, number>} when each last did */
const movers = new Map();

const forgetStill = () => movers.forEach((last, mover) => (mover.isConnected && performance.now() - last < STILL_MS) || movers.delete(mover));

/**
 * @param {Iterable<Node>} nodes
 * @returns {Set<Element>} the elements that they are or are in, apart from the whole page's
 */
function partsOf(nodes) {
  const elements = [...nodes].flatMap((node) => (node instanceof Element ? node : (node.parentElement ?? [])));
  return new Set(elements.filter((element) => element !== document.body && element !== document.documentElement));
}

/**
 * A late result also comes with no action, and perhaps in pieces. A mover goes on changing.
 * @param {Node[]} nodes that have just changed with no action behind it
 */
export function noteMoved(nodes) {
  forgetStill();
  for (const element of partsOf(nodes)) {
    const first = firstMoved.get(element) ?? performance.now();
    firstMoved.set(element, first);
    if (performance.now() - first > ARRIVAL_MS && (movers.has(element) || movers.size < MOST_MOVERS)) movers.set(element, performance.now());
  }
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
  for (let node = element.firstChild; node; node = node.nextSibling) {
    const text = node instanceof Text && tidy(node.data, 300);
    if (text) texts.push(text);
  }
  return texts.length && element.checkVisibility({ visibilityProperty: true }) ? texts : [];
}

export function allLines() {
  return [...new Set([...everyElement()].flatMap(linesOf))].slice(0, 20 * MOST_LINES);
}

/** @param {Element[]} visible */
export function scene(visible) {
  const lines = visible.flatMap((element) => linesOf(element).map((text) => ({ text, rect: wholePixels(element) })));
  forgetStill();
  const beating = partsOf(Reflect.get(globalThis, Symbol.for("gilnun.beating")) ?? []);
  const endless = document.getAnimations().filter(({ effect }) => effect?.getTiming().iterations === Infinity);
  const animated = endless.flatMap(({ effect }) => (effect instanceof KeyframeEffect && effect.target) || []);
  /** @param {Element} element spacers and headings are GIFs too, and one that moves is seldom tiny */
  const movesAlways = (element) => element.matches(ALWAYS_MOVING) && element.clientWidth * element.clientHeight > 2500;
  /** @param {Rect} rect */
  const fits = ({ width, height }) =>
    width * height > 0 && Math.min(width, innerWidth) * Math.min(height, innerHeight) <= LARGEST_MOVER * screen.width * screen.height;
  const moving = [...new Set([...movers.keys(), ...beating, ...animated, ...visible.filter(movesAlways)])].map(wholePixels).filter(fits);
  return { lines: lines.slice(0, MOST_LINES), moving: moving.slice(0, MOST_MOVERS) };
}
