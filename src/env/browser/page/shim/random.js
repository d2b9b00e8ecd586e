// Makes a replay draw the same random numbers as its recording. This file also runs in workers.
//
// `Math.random` follows from the episode's seed. The secure generator does not, because whoever had the seed could then
// work out a page's keys. Its values are the browser's own, and are reported, so that a replay can be given them.

import { Map, apply, report, wrap } from "./natives.js";

const { imul } = Math;
const { Uint8Array, parseInt } = globalThis;

/**
 * @typedef {object} RandomSettings
 * @property {string} seed
 * @property {Record<string, string[]>} drawn the recorded values of the secure generator, by their stream's hash
 * @property {boolean} seedsSecure whether the recording is of format 1, in which the seed gave those values too
 */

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

/**
 * @param {string} text
 * @returns {string} a short name that does not show the text
 */
export function hashOf(text) {
  const next = createStream(text);
  return next().toString(36) + next().toString(36);
}

/**
 * Replaces a function's result. The browser's own function runs first, so that it still refuses the arguments that it
 * would refuse.
 * @param {object} owner
 * @param {string} name
 * @param {(given: any) => unknown} redraw
 */
function replaceResult(owner, name, redraw) {
  const native = Reflect.get(owner, name);
  if (native)
    Reflect.set(owner, name, wrap(native, { apply: (target, self, args) => redraw(apply(target, self, args)) }));
}

/** @param {Uint8Array} bytes */
function toHexadecimal(bytes) {
  let text = "";
  for (let index = 0; index < bytes.length; index++) text += (256 + bytes[index]).toString(16).slice(1);
  return text;
}

/**
 * @param {RandomSettings} settings
 * @param {() => string} currentStreamName names the code that is running, in the same way in a replay
 */
export function controlRandomNumbers({ seed, drawn, seedsSecure }, currentStreamName) {
  const MAX_STREAMS = 10_000;
  const MAX_REPORTS = 4096;
  const MAX_REPORTED_BYTES = 256;
  /** @type {Map<string, {next: () => number, hash: string, drawCount: number}>} */
  const streams = new Map();
  let reportCount = 0;

  function currentStream() {
    const name = currentStreamName();
    const stream = streams.get(name) ?? { next: createStream(`${seed} ${name}`), hash: "", drawCount: 0 };
    stream.hash ||= hashOf(name);
    if (streams.size > MAX_STREAMS) streams.clear();
    streams.set(name, stream);
    return stream;
  }

  /**
   * @param {string} own a value of the browser's generator, in hexadecimal
   * @returns {string} the recorded value, if this is a replay that has one
   */
  function secureValue(own) {
    const stream = currentStream();
    const recorded = drawn[stream.hash]?.[stream.drawCount++];
    const value = recorded?.length === own.length ? recorded : own;
    if (reportCount++ < MAX_REPORTS) report("drawn", stream.hash, value);
    return value;
  }

  replaceResult(Math, "random", () => {
    const { next } = currentStream();
    return (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  });
  replaceResult(Crypto.prototype, "getRandomValues", (/** @type {ArrayBufferView} */ array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    if (seedsSecure) {
      const { next } = currentStream();
      for (let index = 0; index < bytes.length; index++) bytes[index] = next();
    } else if (bytes.length <= MAX_REPORTED_BYTES) {
      const value = secureValue(toHexadecimal(bytes));
      for (let index = 0; index < bytes.length; index++) bytes[index] = parseInt(value.substr(2 * index, 2), 16);
    }
    return array;
  });
  replaceResult(Crypto.prototype, "randomUUID", (/** @type {string} */ own) => {
    if (!seedsSecure) return secureValue(own.replace(/-/g, "")).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    const { next } = currentStream();
    return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) =>
      (mark === "x" ? next() & 15 : 8 + (next() & 3)).toString(16),
    );
  });
}
