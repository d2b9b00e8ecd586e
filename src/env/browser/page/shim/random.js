// Makes the page's random numbers follow from the episode's seed, so that a replay draws the same ones.
// Each timer and each kind of event has a stream of its own, which restarts at each action. So a carousel that turned
// more often while the model thought does not change what a click draws.

import { Map, listen, wrap } from "./natives.js";
import { currentTrigger } from "./timers.js";

const { imul } = Math;

/** @typedef {{seed: string, visits: Record<string, number>, turn: number}} Settings */
/** @type {Settings | undefined} */
let settings;
/** @type {{of: Document, seed: string} | undefined} */
let page;
let actionCount = 0;
/** @type {Map<string, () => number>} */
let streams = new Map();

/**
 * @param {string} text
 * @returns {() => number} a generator of 32-bit words: sfc32, with the text mixed into its state
 */
function createStream(text) {
  let a = 1;
  let b = 2;
  let c = 3;
  let counter = 4;
  const next = () => {
    const word = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + word) | 0;
    return word >>> 0;
  };
  for (let index = 0; index < text.length + 16; index++) {
    a ^= imul(text.charCodeAt(index) || 0, 0x9e3779b1);
    next();
  }
  return next;
}

/** A new frame's first page may take over the blank one's window, so the seed is chosen only when a number is drawn. */
function pageSeed() {
  if (page?.of !== document) {
    const address = location.origin + location.pathname;
    // Frames load side by side in any order, so a count of them would differ in a replay.
    const load = window === top ? (settings?.visits[address] ?? 0) : `${settings?.turn} ${framePath(window)}`;
    page = { of: document, seed: `${settings?.seed} ${address} ${load}` };
    streams = new Map();
  }
  return page.seed;
}

function currentStream() {
  const start = pageSeed();
  const key = currentTrigger();
  const stream = streams.get(key) ?? createStream(`${start} ${actionCount} ${key}`);
  streams.set(key, stream);
  return stream;
}

/**
 * Replaces a function's result with seeded numbers. The browser's own function runs first, so that it still refuses
 * the arguments that it would refuse.
 * @param {object} owner
 * @param {string} name
 * @param {(given: any, next: () => number) => unknown} redraw
 */
function seedFunction(owner, name, redraw) {
  const call = Reflect.apply;
  const native = Reflect.get(owner, name);
  if (!native) return;
  const seeded = wrap(native, {
    apply: (target, self, args) => redraw(call(target, self, args), currentStream()),
  });
  Reflect.set(owner, name, seeded);
}

function seedAll() {
  seedFunction(Math, "random", (_, next) => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53);
  seedFunction(Crypto.prototype, "getRandomValues", (/** @type {ArrayBufferView} */ array, next) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    for (let index = 0; index < bytes.length; index++) bytes[index] = next();
    return array;
  });
  seedFunction(Crypto.prototype, "randomUUID", (_, next) =>
    "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) => {
      const digit = mark === "x" ? next() & 15 : 8 + (next() & 3);
      return digit.toString(16);
    }),
  );
}

/**
 * @param {Window} frame
 * @returns {string} its index among the frames of each of its ancestors
 */
function framePath(frame) {
  if (frame === frame.parent) return "";
  let index = 0;
  while (index < frame.parent.length && frame.parent[index] !== frame) index++;
  return `${framePath(frame.parent)}/${index}`;
}

addEventListener("gilnun:settings", (event) => {
  if (!settings) seedAll();
  settings = /** @type {CustomEvent<Settings>} */ (event).detail;
});
listen("gilnun:new-action", () => {
  actionCount++;
  streams = new Map();
});
