// Watches timers, so that a step can wait for those that its action set. On a live page, it changes no timer's delay,
// order or arguments.

import { currentEvent, isInInputEvent, listen, sendEvent } from "./events.js";
import { Map, apply, wrap } from "./natives.js";

export const now = performance.now.bind(performance);
const clearNativeTimer = clearTimeout.bind(window);
const evaluate = eval;
const sourceOf = Function.prototype.toString;

// A timer that keeps being set again for this long is a ticker.
const TICKER_AFTER_MS = 1000;
const FAST_INTERVAL_MS = 500;

/**
 * @typedef {object} Timer
 * @property {string} key its delay and its source, which are the same each time that the same code sets it
 * @property {string} source
 * @property {string} [id] its name in a recording, once that is needed
 * @property {number} delay
 * @property {number} since when it was set
 * @property {number} lastRun when it last ran, or else when it was set
 * @property {() => void} run runs it now, whether or not its time has come
 * @property {boolean} repeats whether it is an interval
 * @property {boolean} recurs whether it is an interval, or has set itself again
 * @property {boolean} caused whether the current action set it
 */

/** @type {Map<unknown, Timer>} */
const pending = new Map();
/** @type {Map<string, boolean>} timers that are set with no action, by key */
let backgroundTimers = new Map();
/** @type {Map<string, number>} */
let firstSet = new Map();
/** @type {Timer | null} the timer whose callback is running */
let running = null;
/** @type {(timer: Timer) => void} gets each timer whose time has come */
let gate = (timer) => timer.run();
let inAction = true;
let hasActed = false;

/**
 * @param {string} key
 * @param {boolean} repeats
 * @returns {boolean} whether the current action is the cause of a timer that is being set
 */
function isCaused(key, repeats) {
  if (!inAction) {
    backgroundTimers.set(key, true);
    return false;
  }
  if (isInInputEvent()) return true;
  if (backgroundTimers.has(key) || (running && !running.caused)) return false;
  // While a page loads, its clocks and carousels start. Nothing that repeats then is worth a wait.
  if (!hasActed && (repeats || running?.key === key)) return false;
  const first = firstSet.get(key) ?? now();
  firstSet.set(key, first);
  return now() - first < TICKER_AFTER_MS;
}

/**
 * This function's name shows in the stack of a request, which tells the harness that no action caused the request.
 * @param {Function} callback
 * @param {unknown} self
 * @param {unknown[]} args
 */
function gilnunIdleTimer(callback, self, args) {
  return apply(callback, self, args);
}

/**
 * @param {Timer} timer
 * @param {Function} callback
 * @param {unknown[]} args
 */
function runTimer(timer, callback, args) {
  timer.lastRun = now();
  running = timer;
  try {
    if (timer.caused) apply(callback, window, args);
    else gilnunIdleTimer(callback, window, args);
  } finally {
    running = null;
    if (inAction && !timer.caused) sendEvent("gilnun:background-timer");
    if (timer.recurs && !timer.caused) sendEvent("gilnun:repeating-timer");
  }
}

/**
 * @param {Function} native
 * @param {boolean} repeats
 */
const watchSetting = (native, repeats) =>
  wrap(native, {
    apply(target, self, args) {
      const code = args[0];
      if (typeof code !== "function" && typeof code !== "string") return apply(target, self, args);
      // Older pages give their code as a string.
      const callback = typeof code === "string" ? () => evaluate(code) : code;
      const source = typeof code === "string" ? code : apply(sourceOf, code, []);
      const delay = (typeof args[1] === "object" ? 0 : +args[1]) || 0;
      const key = `${delay} ${source}`;
      /** @type {unknown[]} */
      const callbackArgs = [];
      for (let index = 2; index < args.length; index++) callbackArgs[index - 2] = args[index];
      const run = () => {
        if (!repeats && pending.delete(id)) clearNativeTimer(id);
        runTimer(timer, callback, callbackArgs);
      };
      const since = now();
      const caused = isCaused(key, repeats);
      const timer = { key, source, delay, since, lastRun: since, run, repeats, recurs: repeats, caused };
      if (running?.key === key) running.recurs = true;
      args[0] = () => gate(timer);
      const id = apply(target, self, args);
      pending.set(id, timer);
      return id;
    },
  });

/** @param {Function} native */
const watchClearing = (native) =>
  wrap(native, {
    apply(target, self, args) {
      if (typeof args[0] !== "object") pending.delete(+args[0]);
      return apply(target, self, args);
    },
  });

Object.assign(window, {
  setTimeout: watchSetting(window.setTimeout, false),
  setInterval: watchSetting(window.setInterval, true),
  clearTimeout: watchClearing(window.clearTimeout),
  clearInterval: watchClearing(window.clearInterval),
});

function markAllAsBackground() {
  pending.forEach((timer) => {
    timer.caused = false;
  });
}

listen("gilnun:action-begin", () => {
  inAction = true;
  hasActed = true;
  firstSet = new Map();
  markAllAsBackground();
});
listen("gilnun:action-end", () => {
  inAction = false;
  backgroundTimers = new Map();
  pending.forEach((timer) => {
    if (!timer.caused) backgroundTimers.set(timer.key, true);
  });
  markAllAsBackground();
});
// Cancelling this event answers that a timer is still worth waiting for.
listen("gilnun:busy", (question) => {
  const maxDelay = /** @type {CustomEvent<number>} */ (question).detail;
  pending.forEach(({ caused, repeats, delay, since }) => {
    const isShort = repeats ? delay <= FAST_INTERVAL_MS && now() - since < 1.5 * TICKER_AFTER_MS : delay <= maxDelay;
    if (caused && isShort) question.preventDefault();
  });
});

/** @param {(timer: Timer) => void} newGate */
export function setTimerGate(newGate) {
  gate = newGate;
}

export function pendingTimers() {
  /** @type {Timer[]} */
  const timers = [];
  pending.forEach((timer) => timers.push(timer));
  return timers;
}

/** @returns {string} the key of the timer, or the type of the event, whose code is running; or else an empty string */
export function currentTrigger() {
  return running?.key ?? currentEvent()?.type ?? "";
}

/** @returns {boolean} whether the agent has acted on this document, and the running code may be that action's doing */
export function mayBeCausedByAction() {
  return inAction && hasActed && running?.caused !== false;
}
