// Watches timers, so that a step can wait for those that its action set. It changes no timer's delay, order or
// arguments.

import { Map, apply, currentEvent, isInInputEvent, listen, now, sendEvent, setTimeout, wrap } from "./natives.js";

const sourceOf = Function.prototype.toString;

// A timer that keeps being set again for this long is a ticker.
const TICKER_AFTER_MS = 1000;
const FAST_INTERVAL_MS = 500;

/**
 * @typedef {object} Timer
 * @property {string} key its delay and its source, which are the same each time that the same code sets it
 * @property {number} delay
 * @property {number} since when it was set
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
 * @param {IArguments} args
 */
function gilnunIdleTimer(callback, self, args) {
  return apply(callback, self, args);
}

/**
 * @param {Function} native
 * @param {boolean} repeats
 */
const watchSetting = (native, repeats) =>
  wrap(native, {
    apply(target, self, args) {
      const callback = args[0];
      const delay = (typeof args[1] === "object" ? 0 : +args[1]) || 0;
      const isFunction = typeof callback === "function";
      const source = isFunction ? apply(sourceOf, callback, []) : typeof callback === "string" && callback;
      const key = `${delay} ${source}`;
      const timer = { key, delay, since: now(), repeats, recurs: repeats, caused: isCaused(key, repeats) };
      if (running?.key === key) running.recurs = true;
      const markDone = () => {
        if (!repeats) pending.delete(id);
      };
      if (isFunction) {
        args[0] = function () {
          markDone();
          running = timer;
          try {
            return timer.caused ? apply(callback, this, arguments) : gilnunIdleTimer(callback, this, arguments);
          } finally {
            running = null;
            if (inAction && !timer.caused) sendEvent("gilnun:background-timer");
            if (timer.recurs && !timer.caused) sendEvent("gilnun:repeating-timer");
          }
        };
      }
      const id = apply(target, self, args);
      pending.set(id, timer);
      // Code in a string cannot be wrapped, so a second timer marks its end.
      if (!isFunction) setTimeout(markDone, delay);
      return id;
    },
  });

/** @param {Function} native */
const watchClearing = (native) =>
  wrap(native, {
    apply(target, self, args) {
      pending.delete(args[0]);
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

/** @returns {string} the key of the timer, or the type of the event, whose code is running; or else an empty string */
export function currentTrigger() {
  return running?.key ?? currentEvent()?.type ?? "";
}

/** @returns {boolean} whether the agent has acted on this document, and the running code may be that action's doing */
export function mayBeCausedByAction() {
  return inAction && hasActed && running?.caused !== false;
}
