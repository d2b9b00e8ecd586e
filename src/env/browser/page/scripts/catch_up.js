// In a replay, brings a frame to where it was at the recording's next action or screenshot. Its other half is the shim's
// `ticks.js`.

import { messageShim, waitForDraw } from "./activity.js";
import { SHORT_ANIMATION_MS } from "./long_animations.js";

// One call returns after this time, so that it is not taken for a frozen page.
const CATCH_UP_CALL_MS = 1500;
// A timer that is not set this long after the one before it will not be set at all.
const NEXT_TIMER_MS = 1000;
// A script's animation is given this long to end.
const STILL_TIMEOUT_MS = 800;

/** @param {unknown} recorded the timers that may run until the next action or screenshot */
export function setTicks(recorded) {
  messageShim("ticks", JSON.stringify(recorded));
}

/** Brings the short CSS animations to their ends, as the time that the replay skips would have done. */
function finishAnimations() {
  for (const animation of document.getAnimations()) {
    const isShort = Number(animation.effect?.getComputedTiming().endTime) <= SHORT_ANIMATION_MS;
    if (isShort && animation.playState === "running" && animation.playbackRate !== 0) animation.finish();
  }
}

/** Returns when the document has been drawn twice without a change, or soon after it is clear that it goes on changing. */
export async function waitUntilStill() {
  const deadline = performance.now() + STILL_TIMEOUT_MS;
  let hasChanged = true;
  const changes = new MutationObserver(() => (hasChanged = true));
  changes.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  while (hasChanged && performance.now() < deadline) {
    hasChanged = false;
    finishAnimations();
    await waitForDraw();
  }
  changes.disconnect();
}

/** @returns {Promise<boolean>} whether the time was up before all the recorded timers had run */
export async function runRecordedTicks() {
  const began = performance.now();
  let lastRun = began;
  while (lastRun - began < CATCH_UP_CALL_MS) {
    if (messageShim("run-tick")) {
      await waitUntilStill();
      lastRun = performance.now();
    } else if (messageShim("awaits-tick") && performance.now() - lastRun < NEXT_TIMER_MS) {
      await waitForDraw();
    } else {
      return false;
    }
  }
  return true;
}
