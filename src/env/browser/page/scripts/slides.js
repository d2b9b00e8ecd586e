// Finds the slides that are turning, so that a screenshot need not show a carousel half-way between two of them.

import { guarded, overlap, parentOf, styleOf, viewport } from "./dom.js";

const MAX_SLIDE_MS = 1000;
// A smaller area is a line of news or an icon, and is not worth the wait.
const MIN_SLIDE_SHARE = 0.05;

/**
 * A carousel moves a track inside a window. The track's own box may be off screen while its slides are on it.
 * @param {Element} element
 * @returns {Element} the window, if the element is such a track, or else the element
 */
export function windowOf(element) {
  const parent = parentOf(element);
  if (!parent || parent === document.body || styleOf(element).transform === "none") return element;
  return styleOf(parent).overflow === "hidden" ? parent : element;
}

/**
 * @param {Animation} animation
 * @returns {number} the milliseconds until it ends, or 0 if it does not turn a slide
 */
function slideTimeLeft({ effect, playState, currentTime, timeline }) {
  if (playState !== "running" || timeline !== document.timeline) return 0;
  if (!(effect instanceof KeyframeEffect) || !effect.target) return 0;
  const end = Number(effect.getComputedTiming().endTime);
  const shown = end <= MAX_SLIDE_MS && overlap(windowOf(guarded(effect.target)).getBoundingClientRect(), viewport());
  const isLarge = shown && shown.width * shown.height >= MIN_SLIDE_SHARE * screen.width * screen.height;
  return isLarge ? Math.max(1, Math.min(MAX_SLIDE_MS, Math.ceil(end - Number(currentTime)))) : 0;
}

/** @returns {number} the milliseconds until the slides that are turning have come to rest */
export function slidesTimeLeft() {
  return Math.max(0, ...document.getAnimations().map(slideTimeLeft));
}
