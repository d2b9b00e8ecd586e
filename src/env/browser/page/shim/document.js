// Takes the harness's settings for this document, and names the document in the same way in a replay.

import { setShift } from "./clock.js";
import { listen } from "./events.js";
import { controlRandomNumbers } from "./random.js";
import { setRecordedTicks, watchTicks } from "./ticks.js";
import { currentTrigger } from "./timers.js";

/** @import {RandomSettings} from "./random.js" */
/** @import {RecordedTicks} from "./ticks.js" */

/**
 * @typedef {object} DocumentSettings
 * @property {Record<string, number>} visits how often a tab has loaded each address
 * @property {number} turn
 * @property {number | null} shift
 * @property {RecordedTicks | null} ticks
 */

/** @type {DocumentSettings | undefined} */
let settings;
/** @type {{of: Document, name: string} | undefined} */
let named;
let actionCount = 0;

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

/** A new frame's first page may take over the blank one's window, so the name is chosen only when it is needed. */
function documentName() {
  if (named?.of !== document) {
    const address = location.origin + location.pathname;
    // Frames load side by side in any order, so a count of them would differ in a replay.
    const load = window === top ? (settings?.visits[address] ?? 0) : `${settings?.turn} ${framePath(window)}`;
    named = { of: document, name: `${address} ${load}` };
  }
  return named.name;
}

// Each timer and each kind of event has a stream of its own, which restarts at each action. So a carousel that turned
// more often while the model thought does not change what a click draws.
addEventListener(
  "gilnun:random",
  (event) => {
    const { detail } = /** @type {CustomEvent<RandomSettings>} */ (event);
    controlRandomNumbers(detail, () => `${documentName()} ${actionCount} ${currentTrigger()}`);
    watchTicks(documentName);
  },
  { once: true },
);
addEventListener("gilnun:settings", (event) => {
  settings = /** @type {CustomEvent<DocumentSettings>} */ (event).detail;
  setShift(settings.shift);
  setRecordedTicks(settings.ticks);
});
listen("gilnun:new-action", (event) => {
  actionCount++;
  setShift(/** @type {CustomEvent} */ (event).detail);
});
