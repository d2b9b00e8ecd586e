// Watches timers, so that a step can wait for those that its action set. It changes no timer's delay, order or arguments.
// The files of this folder are the only script in the page's own world. They share a scope, and leave no global behind.

// Taken now, before an old library replaces them.
const { apply } = Reflect;
const { Event, Map, Proxy, UIEvent, setTimeout } = window;
const tell = dispatchEvent.bind(window);
const sourceOf = Function.prototype.toString;
const now = performance.now.bind(performance);
const currentEvent = Object.getOwnPropertyDescriptor(window, "event")?.get;

// A timer that keeps being set again for this long is a ticker.
const REPEATS_MS = 1000;
const FAST_INTERVAL_MS = 500;

/** @typedef {{key: string, delay: number, since: number, repeats: boolean, recurs: boolean, caused: boolean}} Timer */
/** @type {Map<unknown, Timer>} */
const pending = new Map();
/** @type {Map<string, boolean>} timers that are set with no action, by delay and source */
let ticking = new Map();
/** @type {Map<string, number>} */
let firstSet = new Map();
/** @type {Timer | null} the one whose callback is running */
let running = null;
let watching = true;
let acted = false;

/**
 * @param {string} key
 * @param {boolean} repeats
 */
function isCaused(key, repeats) {
  if (!watching) {
    ticking.set(key, true);
    return false;
  }
  const event = currentEvent && apply(currentEvent, window, []);
  if (event instanceof UIEvent && event.isTrusted) return true;
  if (ticking.has(key) || (running && !running.caused)) return false;
  // While a page loads, its clocks and carousels start. Nothing that repeats then is worth a wait.
  if (!acted && (repeats || running?.key === key)) return false;
  const first = firstSet.get(key) ?? now();
  firstSet.set(key, first);
  return now() - first < REPEATS_MS;
}

/**
 * Its name shows in the stack of a request, which tells the harness that no action is behind it.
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
  new Proxy(native, {
    apply(target, self, args) {
      const callback = args[0];
      const delay = (typeof args[1] === "object" ? 0 : +args[1]) || 0;
      const isFunction = typeof callback === "function";
      const key = `${delay} ${isFunction ? apply(sourceOf, callback, []) : typeof callback === "string" && callback}`;
      const timer = { key, delay, since: now(), repeats, recurs: repeats, caused: isCaused(key, repeats) };
      if (running?.key === key) running.recurs = true;
      const done = () => repeats || pending.delete(id);
      if (isFunction) {
        args[0] = function () {
          done();
          running = timer;
          try {
            return timer.caused ? apply(callback, this, arguments) : gilnunIdleTimer(callback, this, arguments);
          } finally {
            running = null;
            if (watching && !timer.caused) tell(new Event("gilnun:tick"));
            if (timer.recurs && !timer.caused) tell(new Event("gilnun:beat"));
          }
        };
      }
      const id = apply(target, self, args);
      pending.set(id, timer);
      // Code in a string cannot be wrapped, so a second timer marks its end.
      if (!isFunction) setTimeout(done, delay);
      return id;
    },
  });

/** @param {Function} native */
const watchClearing = (native) =>
  new Proxy(native, {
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

const disown = () => pending.forEach((timer) => (timer.caused = false));
addEventListener("gilnun:act", () => {
  watching = acted = true;
  firstSet = new Map();
  disown();
});
addEventListener("gilnun:rest", () => {
  watching = false;
  ticking = new Map();
  pending.forEach((timer) => timer.caused || ticking.set(timer.key, true));
  disown();
});
addEventListener("gilnun:busy", (question) => {
  const longest = /** @type {CustomEvent<number>} */ (question).detail;
  pending.forEach(({ caused, repeats, delay, since }) => {
    const isShort = repeats ? delay <= FAST_INTERVAL_MS && now() - since < 1.5 * REPEATS_MS : delay <= longest;
    if (caused && isShort) question.preventDefault();
  });
});

/** @returns {string} names the timer or the kind of event whose code is running, if any is */
export function occasion() {
  return running?.key ?? (currentEvent && apply(currentEvent, window, []))?.type ?? "";
}
