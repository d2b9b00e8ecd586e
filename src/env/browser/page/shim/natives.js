// Saves the browser's own functions before a page can replace them, and exchanges events with the isolated world.
//
// The files of this folder are the only script that stays in the page's own world. They share a scope, and leave no
// global behind.

export const { apply } = Reflect;
export const { setTimeout } = window;
export const now = performance.now.bind(performance);
const { Event, Proxy, UIEvent } = window;
const { setPrototypeOf } = Object;
const dispatch = dispatchEvent.bind(window);
const addListener = addEventListener.bind(window);
const eventGetter = Object.getOwnPropertyDescriptor(window, "event")?.get;

/**
 * Older libraries add their own `get` and `size` to `Map.prototype`, so this class has copies of the browser's.
 * @template K, V
 * @extends {globalThis.Map<K, V>}
 */
export class Map extends window.Map {}
Object.defineProperties(Map.prototype, Object.getOwnPropertyDescriptors(window.Map.prototype));

/**
 * @template {object} T
 * @param {T} native
 * @param {ProxyHandler<T>} traps they lose their prototype, since a page may add a `get` or a `has` to every object
 * @returns {T} a function that looks like the browser's own
 */
export function wrap(native, traps) {
  return new Proxy(native, setPrototypeOf(traps, null));
}

/** @type {Map<(event: Event) => void, string>} the type of event that each of the shim's listeners is for */
const listeners = new Map();

/**
 * @param {string} type
 * @param {(event: Event) => void} listener
 */
export function listen(type, listener) {
  listeners.set(listener, type);
  addListener(type, listener);
}

// `document.open`, with which editors and adverts fill their frames, removes every listener along with the content.
new MutationObserver(() => {
  listeners.forEach((type, listener) => addListener(type, listener));
}).observe(document, { childList: true });

/** @param {string} type */
export function sendEvent(type) {
  dispatch(new Event(type));
}

/** @returns {Event | undefined} the event whose listener is running */
export function currentEvent() {
  return eventGetter && apply(eventGetter, window, []);
}

export function isInInputEvent() {
  const event = currentEvent();
  return event instanceof UIEvent && event.isTrusted;
}
