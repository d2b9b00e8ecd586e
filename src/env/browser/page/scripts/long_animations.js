// Reads and sets how far a frame's long CSS animations have come, so that a replay shows them as they were.

// A shorter animation is waited for, so no screenshot shows it half-way.
export const SHORT_ANIMATION_MS = 2000;
const MAX_LONG_ANIMATIONS = 50;

/** @returns {[string, Animation][]} each long animation that is running, with a name that is the same in a replay */
function longAnimations() {
  const isLong = (/** @type {Animation} */ { effect, playState, timeline }) =>
    Number(effect?.getComputedTiming().endTime) > SHORT_ANIMATION_MS &&
    playState === "running" &&
    timeline === document.timeline;
  const animations = document.getAnimations().filter(isLong).slice(0, MAX_LONG_ANIMATIONS);
  // The size tells frames apart. An address could hold a secret.
  return animations.map((animation, index) => [
    `${innerWidth}x${innerHeight} ${index} ${Number(animation.effect?.getComputedTiming().duration)}`,
    animation,
  ]);
}

/** @returns {Record<string, number>} */
export function animationTimes() {
  return Object.fromEntries(
    longAnimations().map(([name, { currentTime }]) => [name, Math.max(0, Math.round(Number(currentTime)))]),
  );
}

/** @param {Record<string, number>} times */
export function setAnimationTimes(times) {
  for (const [name, animation] of longAnimations()) {
    if (name in times) animation.currentTime = times[name];
  }
}
