// Gives a worker the episode's random numbers and clock. It runs before the worker has all its globals: `setTimeout` is
// missing, and reading `location` crashes the process.

import { setShift } from "./clock.js";
import { controlRandomNumbers } from "./random.js";

/** @import {RandomSettings} from "./random.js" */

/**
 * @param {string} name the same in a replay
 * @param {RandomSettings} random
 * @param {number | null} shift
 */
export function setUpWorker(name, random, shift) {
  controlRandomNumbers(random, () => name);
  setShift(shift);
  addEventListener("gilnun:shift", (event) => setShift(/** @type {CustomEvent} */ (event).detail));
}
