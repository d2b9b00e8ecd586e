// Finds what can scroll, and scrolls it.

import { elementAt, elementOf, handleOf, overlap, selfAndAncestors, styleOf, viewport } from "./dom.js";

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
  const rangeY = element.scrollHeight - element.clientHeight;
  const rangeX = element.scrollWidth - element.clientWidth;
  if (rangeY < 2 && rangeX < 2) return null;
  const isPage = element === pageScroller();
  const rootStyle = styleOf(document.documentElement);
  // The page takes its overflow from the root element, or else from the body.
  const overflowSource = rootStyle.overflow === "visible" && document.body ? document.body : document.documentElement;
  if (!isPage && (element === overflowSource || element === document.documentElement)) return null;
  const style = styleOf(isPage ? overflowSource : element);
  /** @param {string} overflow */
  const canScroll = (overflow) => {
    if (isPage) return !/hidden|clip/.test(overflow);
    return /auto|scroll/.test(overflow) || element instanceof HTMLSelectElement;
  };
  /** @type {(overflow: string, range: number, offset: number) => number[]} */
  const roomBeforeAndAfter = (overflow, range, offset) => {
    if (!canScroll(overflow)) return [0, 0];
    // A reversed list, such as a chat, counts from its end.
    const isReversed = offset < 0 || (style.flexDirection === "column-reverse" && !isPage);
    const before = isReversed ? range + offset : offset;
    return [before, range - before].map((pixels) => (pixels < 2 ? 0 : Math.round(pixels)));
  };
  const [up, down] = roomBeforeAndAfter(style.overflowY, rangeY, element.scrollTop);
  const [left, right] = roomBeforeAndAfter(style.overflowX, rangeX, element.scrollLeft);
  return up + down + left + right ? { up, down, left, right } : null;
}

/**
 * @param {Element} element
 * @param {Rect} clip
 * @returns the element as a scrolling area, or null if it cannot scroll or is outside the clip
 */
function scrollAreaOf(element, clip) {
  const room = roomIn(element);
  if (!room) return null;
  const rect = element === pageScroller() ? clip : overlap(element.getBoundingClientRect(), clip);
  return rect && { handle: handleOf(element), room, rect };
}

/**
 * @param {Element} element
 * @param {Rect} rect
 * @returns {boolean} whether a pointer in the middle of the rectangle would be over the element
 */
function isAtMiddleOf(element, rect) {
  const middle = { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 };
  return selfAndAncestors(elementAt(middle)).includes(element);
}

/** @param {Element} element */
function isInFixedLayer(element) {
  return selfAndAncestors(element).some((each) => styleOf(each).position === "fixed");
}

/**
 * @param {Element[]} visible
 * @param {Rect} clip
 * @returns the uncovered areas that scroll; `modal` marks one in a fixed layer over the middle of the screen
 */
export function scrollers(visible, clip) {
  const page = pageScroller();
  const innerAreas = [];
  for (const element of visible) {
    const area = element === page ? null : scrollAreaOf(element, clip);
    if (area && isAtMiddleOf(element, area.rect)) {
      innerAreas.push({ ...area, modal: isAtMiddleOf(element, clip) && isInFixedLayer(element) });
    }
  }
  const pageArea = page && scrollAreaOf(page, clip);
  return pageArea ? [pageArea, ...innerAreas] : innerAreas;
}

/**
 * @param {string} handle
 * @returns the areas around that element that scroll, innermost first
 */
export function scrollersAround(handle) {
  const candidates = new Set([...selfAndAncestors(elementOf(handle)), pageScroller()]);
  return Array.from(candidates, (element) => scrollAreaOf(element, viewport())).filter((area) => area !== null);
}

/**
 * @param {string} handle
 * @param {number} left
 * @param {number} top
 */
export function scrollElement(handle, left, top) {
  elementOf(handle)?.scrollBy({ left, top, behavior: "instant" });
}
