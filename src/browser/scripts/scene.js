// What a replay is compared by: the text in sight, and the parts of the page that move by themselves.

import { tidy } from "./dom.js";

/** @import {Rect} from "./dom.js" */

const MOST_LINES = 500;
const MOST_MOVERS = 100;
const ALWAYS_MOVING = "video, marquee, img[src*='.gif' i]";
// Leaving out more than this share of the screen would leave nothing to compare.
const LARGEST_MOVER = 0.75;

/** @type {WeakSet<Element>} */
const movedOnce = new WeakSet();
/** @type {Set<Element>} */
const movers = new Set();

/**
 * @param {Iterable<Node>} nodes
 * @returns {Set<Element>} the elements that they are or are in, apart from the whole page's
 */
function partsOf(nodes) {
  const elements = [...nodes].flatMap((node) => (node instanceof Element ? node : (node.parentElement ?? [])));
  return new Set(elements.filter((element) => element !== document.body && element !== document.documentElement));
}

/**
 * Something that changes once may be a late result, so it is a mover only from its second change.
 * @param {Node[]} nodes that have just changed with no action behind it
 */
export function noteMoved(nodes) {
  movers.forEach((mover) => mover.isConnected || movers.delete(mover));
  for (const element of partsOf(nodes)) {
    if (movedOnce.has(element) && movers.size < MOST_MOVERS) movers.add(element);
    movedOnce.add(element);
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

/** @param {Element[]} visible */
export function scene(visible) {
  const lines = [];
  for (const element of visible) {
    for (let node = element.firstChild; node && lines.length < MOST_LINES; node = node.nextSibling) {
      const text = node instanceof Text && tidy(node.data, 300);
      if (text && element.checkVisibility({ visibilityProperty: true })) lines.push({ text, rect: wholePixels(element) });
    }
  }
  const beating = partsOf(Reflect.get(globalThis, Symbol.for("gilnun.beating")) ?? []);
  const endless = document.getAnimations().filter(({ effect }) => effect?.getTiming().iterations === Infinity);
  const animated = endless.flatMap(({ effect }) => (effect instanceof KeyframeEffect && effect.target) || []);
  /** @param {Element} element spacers and headings are GIFs too, and one that moves is seldom tiny */
  const movesAlways = (element) => element.matches(ALWAYS_MOVING) && element.clientWidth * element.clientHeight > 2500;
  /** @param {Rect} rect */
  const fits = ({ width, height }) =>
    width * height > 0 && Math.min(width, innerWidth) * Math.min(height, innerHeight) <= LARGEST_MOVER * screen.width * screen.height;
  const moving = [...new Set([...movers, ...beating, ...animated, ...visible.filter(movesAlways)])].map(wholePixels).filter(fits);
  return { lines, moving: moving.slice(0, MOST_MOVERS) };
}
