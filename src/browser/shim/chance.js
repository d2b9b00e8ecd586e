// Makes the page's random numbers follow from the episode's seed, so that a replay draws the same ones.
// Each timer and each kind of event has a stream of its own, begun afresh at each action. So a carousel that turned more
// often while the model thought does not change what a click draws.

import { occasion } from "./timers.js";

const { imul } = Math;
const NativeMap = Map;

let pageSeed = "";
let actions = 0;
/** @type {Map<string, () => number>} */
let streams = new NativeMap();

/**
 * @param {string} text
 * @returns {() => number} a generator of 32-bit words: sfc32, with the text stirred into its state
 */
function streamFor(text) {
  let [a, b, c, counter] = [1, 2, 3, 4];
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

function currentStream() {
  const key = occasion();
  const stream = streams.get(key) ?? streamFor(`${pageSeed} ${actions} ${key}`);
  streams.set(key, stream);
  return stream;
}

/**
 * The browser's own function runs first, so that it refuses what it would.
 * @param {object} owner
 * @param {string} name
 * @param {(given: any, next: () => number) => unknown} redraw
 */
function seed(owner, name, redraw) {
  const [{ apply: call }, native] = [Reflect, Reflect.get(owner, name)];
  if (!native) return;
  Reflect.set(owner, name, new Proxy(native, { apply: (target, self, args) => redraw(call(target, self, args), currentStream()) }));
}

function seedAll() {
  seed(Math, "random", (_, next) => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53);
  seed(Crypto.prototype, "getRandomValues", (/** @type {ArrayBufferView} */ array, next) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    for (let index = 0; index < bytes.length; index++) bytes[index] = next();
    return array;
  });
  seed(Crypto.prototype, "randomUUID", (_, next) =>
    "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) => (mark === "x" ? next() & 15 : 8 + (next() & 3)).toString(16)),
  );
}

addEventListener("gilnun:settings", (event) => {
  const { seed: episode, visits } = /** @type {CustomEvent<{seed: string, visits: Record<string, number>}>} */ (event).detail;
  const page = location.origin + location.pathname;
  if (!pageSeed) seedAll();
  // Frames with no address of their own differ only by their place.
  pageSeed = `${episode} ${page} ${visits[page] ?? 0} ${page.startsWith("http") ? "" : parent.length}`;
});
addEventListener("gilnun:act", () => {
  actions++;
  streams = new NativeMap();
});
