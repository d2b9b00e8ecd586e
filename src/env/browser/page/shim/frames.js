// Watches animation frames, so that a step can wait for a drawing that its action began. It changes no frame's timing.

import { isInInputEvent, listen } from "./events.js";
import { Map, apply, wrap } from "./natives.js";
import { mayBeCausedByAction, now } from "./timers.js";

// Frames that keep being asked for this long after the action belong to a loop that never ends.
const ENDLESS_AFTER_MS = 2500;

/** @type {Map<unknown, true>} the frames that the current action asked for, and that are still to come */
const pendingFrames = new Map();
/** @type {boolean | null} whether it asked for the frame whose callback is running, or null outside of one */
let isRunningFrameCaused = null;
let actionBegan = 0;
/** Whether the page asked for frames between actions. Only those that an input's listener asks for then count. */
let animatesByItself = false;

function isFrameCaused() {
  if (!mayBeCausedByAction()) {
    animatesByItself = true;
    return false;
  }
  return isRunningFrameCaused ?? (isInInputEvent() || !animatesByItself);
}

window.requestAnimationFrame = wrap(requestAnimationFrame, {
  apply(target, self, args) {
    const callback = args[0];
    if (typeof callback !== "function") return apply(target, self, args);
    const isCaused = isFrameCaused();
    args[0] = function () {
      isRunningFrameCaused = pendingFrames.delete(id);
      try {
        return apply(callback, this, arguments);
      } finally {
        isRunningFrameCaused = null;
      }
    };
    const id = apply(target, self, args);
    if (isCaused) pendingFrames.set(id, true);
    return id;
  },
});

window.cancelAnimationFrame = wrap(cancelAnimationFrame, {
  apply(target, self, args) {
    pendingFrames.delete(args[0]);
    return apply(target, self, args);
  },
});

listen("gilnun:action-begin", () => {
  actionBegan = now();
  pendingFrames.clear();
});
listen("gilnun:action-end", () => {
  animatesByItself = pendingFrames.size > 0;
});
// Cancelling this event answers that a frame is still worth waiting for.
listen("gilnun:animating", (question) => {
  if (pendingFrames.size > 0 && now() - actionBegan < ENDLESS_AFTER_MS) question.preventDefault();
});
