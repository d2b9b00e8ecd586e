// Tells whether this frame is still reacting to an action, apart from whatever was moving before it.

import { overlap, viewport } from "./dom.js";
import { noteMoved } from "./scene.js";

// A node that goes on changing for longer than this is a ticker, not a transition.
const TRANSITION_MS = 1200;
const LONGEST_ANIMATION_MS = 2000;
// Longer timers mostly hide a message that the model should see.
const TIMER_MS = 1500;
// Until something has changed there is no such message, and a longer timer may be all that the action did.
const SLOW_TIMER_MS = 3000;
const DRAW_MS = 250;
const PAINT_MS = 3000;
// Where `apps.js` leaves the address that it dropped.
const DROPPED = Symbol.for("gilnun.dropped");

let watching = true;
let changed = false;
/** Changed since the last probe. */
let stirred = false;
/** @type {WeakSet<Node>} nodes that change with no action */
let restless = new WeakSet();
/** @type {WeakSet<Node>} those seen to go on changing, which the next action will find restless however soon it comes */
let tickers = new WeakSet();
/** @type {WeakMap<Node, number>} */
let firstChange = new WeakMap();
/** @type {WeakSet<Animation>} */
let earlierAnimations = new WeakSet();
let printed = false;

/** @param {Node} node */
function noteChange(node) {
  if (!watching) restless.add(node);
  const first = firstChange.get(node) ?? performance.now();
  firstChange.set(node, first);
  if (restless.has(node) || performance.now() - first >= TRANSITION_MS) tickers.add(node);
  if (restless.has(node)) return;
  changed = true;
  stirred ||= !tickers.has(node);
}

const observer = new MutationObserver((records) => {
  const nodes = records.map((record) => record.target);
  nodes.forEach(noteChange);
  noteMoved(nodes.filter((node) => !watching || tickers.has(node)));
});

/** @param {Document | ShadowRoot} root */
export function watchRoot(root) {
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  root.addEventListener("scroll", noteScroll, { capture: true, passive: true });
}

/** @param {Event} event */
function noteScroll(event) {
  if (event.target instanceof Node) noteChange(event.target);
}

watchRoot(document);
// The shim says so when a timer that no action set has just run. Whatever is still to be reported is that timer's work.
addEventListener("gilnun:tick", () => observer.takeRecords().forEach((record) => restless.add(record.target)));
addEventListener("beforeprint", () => (printed = true));

/**
 * Speaks to the shim in the page's own world, with which this one shares nothing but events.
 * @param {"act" | "rest" | "busy"} word
 * @param {number | null} detail
 * @returns {boolean} whether the shim said yes
 */
function tellShim(word, detail = null) {
  return !dispatchEvent(new CustomEvent(`gilnun:${word}`, { cancelable: true, detail }));
}

/**
 * An action is about to happen.
 * @param {number | null} clockShift for a recorded page, in milliseconds
 */
export function begin(clockShift) {
  watching = true;
  changed = stirred = false;
  tickers = new WeakSet();
  firstChange = new WeakMap();
  earlierAnimations = new WeakSet(document.getAnimations());
  tellShim("act", clockShift);
}

/** The action is over, and what moves from now on moves by itself. */
export function rest() {
  if (!watching) return;
  watching = false;
  [restless, tickers] = [tickers, new WeakSet()];
  tellShim("rest");
}

/** @param {Animation} animation */
function isArriving(animation) {
  const { effect } = animation;
  if (animation.playState !== "running" || earlierAnimations.has(animation) || !(effect instanceof KeyframeEffect)) return false;
  const isShort = Number(effect.getComputedTiming().endTime) <= LONGEST_ANIMATION_MS;
  // One that moves things may be bringing its element in from outside the screen.
  const moves = () => effect.getKeyframes().some((frame) => Object.keys(frame).some((name) => /transform|translate|left|right|top|bottom|margin|height|width/i.test(name)));
  return isShort && !!effect.target && (!!overlap(effect.target.getBoundingClientRect(), viewport()) || moves());
}

/**
 * @param {number} limit in milliseconds
 * @param {(done: () => void) => void} wait
 * @returns {Promise<void>}
 */
function waitAtMost(limit, wait) {
  // No callback ever runs in a sandboxed document.
  if (matchMedia("(scripting: none)").matches) return Promise.resolve();
  return new Promise((resolve) => {
    wait(() => resolve());
    setTimeout(resolve, limit);
  });
}

/**
 * @param {number} count
 * @param {() => void} done
 */
function afterAnimationFrames(count, done) {
  requestAnimationFrame(() => (count > 1 ? afterAnimationFrames(count - 1, done) : done()));
}

/** @returns {Promise<void>} once a frame has been drawn, and the events that follow from it have been sent */
export function drawn() {
  return waitAtMost(DRAW_MS, (done) => afterAnimationFrames(2, done));
}

/**
 * For a document in a process of its own. Its third animation frame cannot begin until the first has been painted.
 * @returns {Promise<void>} once its content is painted, or at once if it is off screen, where it is never painted
 */
export function painted() {
  return waitAtMost(PAINT_MS, (done) => {
    const onScreen = new IntersectionObserver(([entry]) => {
      onScreen.disconnect();
      if (entry?.isIntersecting) afterAnimationFrames(3, done);
      else done();
    });
    onScreen.observe(document.documentElement);
  });
}

/**
 * @param {boolean} acrossFrame watch while a frame is drawn, rather than since the last probe
 */
export async function probe(acrossFrame) {
  if (acrossFrame) {
    stirred = false;
    await drawn();
  }
  const report = {
    unready: document.readyState === "loading" || closed,
    timer: tellShim("busy", TIMER_MS),
    slow_timer: tellShim("busy", SLOW_TIMER_MS),
    animation: document.getAnimations().some(isArriving),
    stirred,
    changed,
    paints: !!document.querySelector("canvas"),
    printed,
    dropped: Reflect.get(globalThis, DROPPED),
  };
  Reflect.deleteProperty(globalThis, DROPPED);
  stirred = printed = false;
  return report;
}
