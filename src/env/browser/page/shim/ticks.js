// Makes a page's slower timers run as often in a replay as they did in the recording, and at the same dates. Carousels,
// clocks and messages that hide themselves then show the same at each screenshot, however long the agent thought.
//
// A recording reports each run. A replay gets the runs up to its next action or screenshot. It holds back a timer that
// has none left, and before it goes on, it runs early those that have some.

import { pageNow, runAtDate } from "./clock.js";
import { listen } from "./events.js";
import { report } from "./natives.js";
import { hashOf } from "./random.js";
import { pendingTimers, setTimerGate } from "./timers.js";

/** @import {Timer} from "./timers.js" */

// Pages use faster timers to wait for their own work, which may take longer in a replay.
const MAX_FREE_DELAY_MS = 200;
// A step waits for a timer up to this long that its action set, so such a timer always runs.
const MAX_AWAITED_DELAY_MS = 1500;
// A programmer writes a round delay. Any other is computed, and differs each time.
const ROUND_DELAY_MS = 50;

/** @typedef {{timer: string, date: number, isOverdue?: boolean}} Tick */
/** @typedef {{number: number, ticks: Tick[]}} RecordedTicks the number grows with each action and screenshot */

const { parse: parseJson } = JSON;

/** @type {Tick[] | null} the recorded runs that are still to come, or null if timers run by themselves */
let ticksLeft = null;
let ticksNumber = -1;
let documentHash = () => "";

/** @param {Timer} timer */
function idOf(timer) {
  const delay = timer.delay % ROUND_DELAY_MS ? "" : timer.delay;
  timer.id ??= `${documentHash()}.${hashOf(`${delay} ${timer.source}`)}`;
  return timer.id;
}

/**
 * @param {string} id
 * @returns {Tick | undefined} the timer's next recorded run, which is then used up
 */
function takeTick(id) {
  const index = ticksLeft?.findIndex((tick) => tick.timer === id) ?? -1;
  return index < 0 ? undefined : ticksLeft?.splice(index, 1)[0];
}

/**
 * Runs a timer whose time has come, unless it is held back.
 * @param {Timer} timer
 */
function runOrHold(timer) {
  if (timer.delay <= MAX_FREE_DELAY_MS) return timer.run();
  const tick = takeTick(idOf(timer));
  const run = () => {
    report("tick", idOf(timer), pageNow());
    timer.run();
  };
  if (!ticksLeft || (timer.caused && (tick || timer.delay <= MAX_AWAITED_DELAY_MS))) run();
  else if (tick) runAtDate(tick.date, run);
  // A timer that is held back must not be waited for.
  else timer.caused = false;
}

/** @returns {Timer | undefined} the timer that is set, and whose recorded run comes first */
function nextTimer() {
  const timers = pendingTimers().filter((timer) => timer.delay > MAX_FREE_DELAY_MS);
  timers.sort((first, second) => first.lastRun - second.lastRun);
  const tick = ticksLeft?.find((tick) => timers.some((timer) => idOf(timer) === tick.timer));
  return timers.find((timer) => idOf(timer) === tick?.timer);
}

/** @param {() => string} documentName */
export function watchTicks(documentName) {
  documentHash = () => hashOf(documentName());
  setTimerGate(runOrHold);
}

/**
 * A run that is left over stays, since a slower replay may set its timer only later. It is no longer waited for.
 * @param {RecordedTicks | null} recorded
 */
export function setRecordedTicks(recorded) {
  if (!recorded || recorded.number <= ticksNumber) return;
  const ownPrefix = ticksNumber < 0 ? "" : documentHash();
  const leftOver = (ticksLeft ?? []).filter((tick) => tick.timer.startsWith(ownPrefix));
  ticksLeft = [...leftOver.map((tick) => ({ ...tick, isOverdue: true })), ...recorded.ticks];
  ticksNumber = recorded.number;
}

listen("gilnun:ticks", (event) => setRecordedTicks(parseJson(/** @type {CustomEvent<string>} */ (event).detail)));
// Cancelling this event answers that a timer has been run.
listen("gilnun:run-tick", (question) => {
  const timer = nextTimer();
  if (!timer) return;
  question.preventDefault();
  timer.caused = false;
  runOrHold(timer);
});
// Cancelling this event answers that a timer ran in the recording, and has not been set yet.
listen("gilnun:awaits-tick", (question) => {
  if (ticksLeft?.some((tick) => !tick.isOverdue && tick.timer.startsWith(documentHash()))) question.preventDefault();
});
