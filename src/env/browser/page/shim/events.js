// Exchanges events with the isolated world, and tells which event a document is handling.

import { Map, apply } from "./natives.js";

const { Event, UIEvent } = window;
const dispatch = dispatchEvent.bind(window);
const addListener = addEventListener.bind(window);
const eventGetter = Object.getOwnPropertyDescriptor(window, "event")?.get;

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
