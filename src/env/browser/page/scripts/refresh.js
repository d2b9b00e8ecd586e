// Tells whether a `meta` element is about to load another page. No event of the browser announces that.

// A page that says "you will be redirected in 3 seconds" is waited for.
const MAX_REFRESH_SECONDS = 3;
// The browser reports the navigation within this time of its being due.
const REFRESH_MARGIN_MS = 500;

/** @type {WeakMap<Element, number>} when each element was first seen in the loaded page, from which its delay counts */
const refreshSeenAt = new WeakMap();

export function isAboutToRefresh() {
  if (document.readyState !== "complete") return false;
  return [...document.querySelectorAll("meta[http-equiv='refresh' i]")].some((meta) => {
    const seconds = parseInt(meta.getAttribute("content") ?? "");
    const seenAt = refreshSeenAt.get(meta) ?? performance.now();
    refreshSeenAt.set(meta, seenAt);
    return seconds <= MAX_REFRESH_SECONDS && performance.now() < seenAt + 1000 * seconds + REFRESH_MARGIN_MS;
  });
}
