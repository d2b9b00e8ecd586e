// Finds what can scroll, and scrolls it.

import { elementAt, elementOf, handleOf, lineage, overlap, viewport } from "./dom.js";

/** @import {Rect} from "./dom.js" */
/** @typedef {{up: number, down: number, left: number, right: number}} Room */

/** @returns {Element} */
function pageScroller() {
  return document.scrollingElement ?? document.documentElement;
}

/**
 * @param {Element} element
 * @returns {Room | null} how far a wheel could move it each way
 */
function roomIn(element) {
  const [down, right] = [element.scrollHeight - element.clientHeight, element.scrollWidth - element.clientWidth];
  if (down < 2 && right < 2) return null;
  const isPage = element === pageScroller();
  const rootStyle = getComputedStyle(document.documentElement);
  // The page takes its overflow from the root element, or else from the body.
  const governs = rootStyle.overflow === "visible" && document.body ? document.body : document.documentElement;
  if (!isPage && (element === governs || element === document.documentElement)) return null;
  const style = getComputedStyle(isPage ? governs : element);
  /** @param {string} overflow */
  const moves = (overflow) => (isPage ? !/hidden|clip/.test(overflow) : /auto|scroll/.test(overflow) || element instanceof HTMLSelectElement);
  /** @type {(overflow: string, range: number, offset: number) => number[]} */
  const split = (overflow, range, offset) => {
    // A reversed list, such as a chat, counts from its end.
    const before = offset < 0 || (style.flexDirection === "column-reverse" && !isPage) ? range + offset : offset;
    return moves(overflow) ? [before, range - before].map((pixels) => (pixels < 2 ? 0 : Math.round(pixels))) : [0, 0];
  };
  const [[up, below], [left, beyond]] = [split(style.overflowY, down, element.scrollTop), split(style.overflowX, right, element.scrollLeft)];
  return up + below + left + beyond ? { up, down: below, left, right: beyond } : null;
}

/**
 * @param {Element} element
 * @param {Rect} clip
 */
function scroller(element, clip) {
  const room = roomIn(element);
  const rect = room && (element === pageScroller() ? clip : overlap(element.getBoundingClientRect(), clip));
  return rect ? [{ handle: handleOf(element), room, rect }] : [];
}

/**
 * @param {Element[]} visible
 * @param {Rect} clip
 * @returns the uncovered areas that scroll; `modal` marks one in a fixed layer over the middle of the screen
 */
export function scrollers(visible, clip) {
  /** @param {Rect} rect */
  const atMiddle = (rect) => lineage(elementAt({ x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 }));
  const page = pageScroller();
  const inner = visible.flatMap((element) =>
    (element === page ? [] : scroller(element, clip))
      .filter(({ rect }) => atMiddle(rect).includes(element))
      .map((found) => ({
        ...found,
        modal: atMiddle(clip).includes(element) && lineage(element).some((each) => getComputedStyle(each).position === "fixed"),
      })),
  );
  return [...(page ? scroller(page, clip) : []), ...inner];
}

/**
 * @param {string} handle
 * @returns the areas around that element that scroll, innermost first
 */
export function scrollersAround(handle) {
  return [...new Set([...lineage(elementOf(handle)), pageScroller()])].flatMap((element) => scroller(element, viewport()));
}

/**
 * @param {string} handle
 * @param {number} left
 * @param {number} top
 */
export function scrollElement(handle, left, top) {
  elementOf(handle)?.scrollBy({ left, top, behavior: "instant" });
}
