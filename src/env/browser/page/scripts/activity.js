// Tells whether this frame is still reacting to an action, apart from whatever was moving before it.

import { noteInvalidField, takeBrowserUi } from "./browser_ui.js";
import { redrawnCanvases, visibleCanvases } from "./canvas.js";
import { guarded, overlap, viewport } from "./dom.js";
import { SHORT_ANIMATION_MS } from "./long_animations.js";
import { isProgressAnimation, isProgressSign } from "./progress.js";
import { isAboutToRefresh } from "./refresh.js";
import { noteBackgroundChanges, noteMoving } from "./scene.js";

// A node that goes on changing for longer than this is a ticker, not a transition.
const TRANSITION_MS = 1200;
// A chart takes longer to draw itself.
const CANVAS_TRANSITION_MS = 2500;
// A canvas that was drawn on this recently may be between two steps of a slow animation.
const CANVAS_FRAME_MS = 200;
// A timer up to this long is waited for. Longer timers mostly hide a message that the model should see.
const TIMER_MS = 1500;
// Until something has changed there is no such message, and a longer timer may be all that the action did.
const SLOW_TIMER_MS = 3000;
// A timer up to this long ends between two of a person's keys. Masks move the caret in one, and fields the focus.
const KEY_TIMER_MS = 100;
const MAX_WATCHED_NODES = 200;
const DRAW_TIMEOUT_MS = 250;
const PAINT_TIMEOUT_MS = 3000;
const MOVING_PROPERTY = /transform|translate|left|right|top|bottom|margin|height|width/i;
// `external_links.js` leaves the address that it blocked under this key.
const EXTERNAL_URL = Symbol.for("gilnun.externalUrl");

let inAction = true;
let hasActed = false;
let changedSinceAction = false;
let changedSinceProbe = false;
/** @type {WeakSet<Node>} nodes that change with no action */
let backgroundNodes = new WeakSet();
/** @type {WeakSet<Node>} nodes that go on changing, which the next action ignores however soon it comes */
let tickingNodes = new WeakSet();
/** @type {WeakMap<Node, number>} */
let firstChange = new WeakMap();
/** @type {WeakSet<Animation>} */
let earlierAnimations = new WeakSet();
/** @type {Set<Node>} the nodes that the action changed most recently */
let changedNodes = new Set();
let canvasChangedAt = -Infinity;
let printed = false;

/** @param {Node} node */
function noteChange(node) {
  if (!inAction) backgroundNodes.add(node);
  const first = firstChange.get(node) ?? performance.now();
  firstChange.set(node, first);
  const transition = node instanceof HTMLCanvasElement ? CANVAS_TRANSITION_MS : TRANSITION_MS;
  if (backgroundNodes.has(node) || performance.now() - first >= transition) tickingNodes.add(node);
  if (node instanceof HTMLCanvasElement && inAction && tickingNodes.has(node)) noteMoving(node);
  if (backgroundNodes.has(node)) return;
  changedSinceAction = true;
  if (tickingNodes.has(node)) return;
  changedSinceProbe = true;
  if (node instanceof HTMLCanvasElement) canvasChangedAt = performance.now();
}

const observer = new MutationObserver((records) => {
  const nodes = records.map((record) => record.target);
  nodes.forEach(noteChange);
  const caused = records.filter((record) => inAction && !backgroundNodes.has(record.target));
  const touched = caused.flatMap((record) => [record.target, ...record.addedNodes]);
  changedNodes = new Set([...changedNodes, ...touched].slice(-MAX_WATCHED_NODES));
  noteBackgroundChanges(nodes.filter((node) => !inAction || tickingNodes.has(node)));
});

/** @param {Document | ShadowRoot} root */
export function observeRoot(root) {
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  root.addEventListener("scroll", noteScroll, { capture: true, passive: true });
  root.addEventListener("invalid", noteInvalidField, { capture: true });
}

/** @param {Event} event */
function noteScroll(event) {
  if (event.target instanceof Node) noteChange(event.target);
}

// The shim sends its event when a timer that no action set has just run. Any change that is still to be reported is
// that timer's work.
function noteBackgroundTimer() {
  for (const record of observer.takeRecords()) backgroundNodes.add(record.target);
}

function notePrint() {
  printed = true;
}

/** This is repeated for each action, because `document.open` removes every listener. */
function observeDocument() {
  observeRoot(document);
  addEventListener("gilnun:background-timer", noteBackgroundTimer);
  addEventListener("beforeprint", notePrint);
}

observeDocument();

/**
 * Sends a message to the shim. It runs in the page's own world, which shares nothing but events with this one.
 * @param {"new-action" | "action-begin" | "action-end" | "busy" | "animating" | "ticks" | "run-tick" | "awaits-tick"} message
 * @param {number | string | null} detail
 * @returns {boolean} whether the shim said yes
 */
export function messageShim(message, detail = null) {
  return !dispatchEvent(new CustomEvent(`gilnun:${message}`, { cancelable: true, detail }));
}

/**
 * Notes that an action is about to happen.
 * @param {number | null} clockShift the milliseconds by which a recorded page's clock is shifted
 */
export function beginAction(clockShift) {
  messageShim("new-action", clockShift);
  resumeAction();
}

/** Notes that input is about to be sent. An action that has waited for the page between its inputs calls this again. */
export function resumeAction() {
  observeDocument();
  redrawnCanvases().forEach(noteChange);
  inAction = true;
  hasActed = true;
  changedNodes = new Set();
  changedSinceAction = false;
  changedSinceProbe = false;
  tickingNodes = new WeakSet();
  firstChange = new WeakMap();
  earlierAnimations = new WeakSet(document.getAnimations());
  messageShim("action-begin");
}

/**
 * Notes that the action is over. Whatever moves from now on moves by itself.
 * @returns what the browser itself shows over the page
 */
export function endAction() {
  if (inAction) {
    inAction = false;
    backgroundNodes = tickingNodes;
    tickingNodes = new WeakSet();
    messageShim("action-end");
  }
  return takeBrowserUi();
}

/** @param {Animation} animation */
function isAwaitedAnimation(animation) {
  const { effect } = animation;
  if (animation.playState !== "running" || earlierAnimations.has(animation)) return false;
  if (!(effect instanceof KeyframeEffect) || !effect.target) return false;
  const isShort = Number(effect.getComputedTiming().endTime) <= SHORT_ANIMATION_MS;
  if (!isShort) return false;
  if (overlap(guarded(effect.target).getBoundingClientRect(), viewport())) return true;
  // An animation that moves its element may be bringing it in from outside the screen.
  return effect.getKeyframes().some((keyframe) => Object.keys(keyframe).some((name) => MOVING_PROPERTY.test(name)));
}

/**
 * @param {number} limit in milliseconds
 * @param {(done: () => void) => void} wait
 * @returns {Promise<void>}
 */
export function waitAtMost(limit, wait) {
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

/** @returns {Promise<void>} resolves once the page has been drawn, and the events that follow have been sent */
export function waitForDraw() {
  return waitAtMost(DRAW_TIMEOUT_MS, (done) => afterAnimationFrames(2, done));
}

/**
 * @param {number} maxDelay in milliseconds
 * @returns {Promise<void>} resolves once no timer up to that long that the action set is left, or soon after that time
 */
export function waitForTimers(maxDelay) {
  const deadline = performance.now() + 1.5 * maxDelay;
  return waitAtMost(2 * maxDelay, function check(done) {
    if (messageShim("busy", maxDelay) && performance.now() < deadline) setTimeout(() => check(done), 2);
    else done();
  });
}

/** Gives the page the time that it would have had between two of a person's keys, if it has anything to do in it. */
export async function waitForKeyHandlers() {
  await waitForTimers(KEY_TIMER_MS);
  if (messageShim("animating")) await waitForDraw();
}

/** @returns {boolean} whether the keys may have had an effect outside of a field's value */
export function showsTypedText() {
  return changedSinceAction || visibleCanvases().length > 0;
}

/** @returns {boolean} whether the action has put up a spinner, or words such as "loading" */
function showsProgress() {
  const animations = document.getAnimations().filter((animation) => !earlierAnimations.has(animation));
  return animations.some(isProgressAnimation) || [...changedNodes].some(isProgressSign);
}

/**
 * Waits for a document in a process of its own. Its third animation frame cannot begin until the first is painted.
 * @returns {Promise<void>} resolves once the content is painted, or at once if it is off screen and so is never painted
 */
export function waitForPaint() {
  return waitAtMost(PAINT_TIMEOUT_MS, (done) => {
    const onScreen = new IntersectionObserver(([entry]) => {
      onScreen.disconnect();
      if (entry?.isIntersecting) afterAnimationFrames(3, done);
      else done();
    });
    onScreen.observe(document.documentElement);
  });
}

/**
 * Reports what this frame is still busy with.
 * @param {boolean} duringNextDraw whether to watch while the page is drawn once more, and not since the last probe
 */
export async function probeActivity(duringNextDraw) {
  redrawnCanvases().forEach(noteChange);
  if (duringNextDraw) {
    changedSinceProbe = false;
    await waitForDraw();
    redrawnCanvases().forEach(noteChange);
  }
  const hasCanvas = visibleCanvases().length > 0;
  const isDrawing = hasCanvas && (performance.now() - canvasChangedAt < CANVAS_FRAME_MS || messageShim("animating"));
  const report = {
    // A document that is still arriving when the agent acts on it may never end.
    loading: (document.readyState === "loading" && !hasActed) || closed,
    refreshes: isAboutToRefresh(),
    timer: messageShim("busy", TIMER_MS),
    slowTimer: messageShim("busy", SLOW_TIMER_MS),
    animation: document.getAnimations().some(isAwaitedAnimation) || isDrawing,
    showsProgress: showsProgress(),
    changedSinceProbe,
    changedSinceAction,
    hasCanvas,
    printed,
    externalUrl: Reflect.get(globalThis, EXTERNAL_URL),
  };
  Reflect.deleteProperty(globalThis, EXTERNAL_URL);
  changedSinceProbe = false;
  printed = false;
  return report;
}
