// Draws an action on a screenshot: a ring where the pointer was, an arrow for a drag or a scroll, and any typed text.

import { svg } from "./dom.js";

/** @import {ActionRecord, Point} from "./types.js" */

const RING_RADIUS = 30;
const SCROLL_ARROW_LENGTH = 130;
const ARROWHEAD_LENGTH = 24;
const ARROWHEAD_RADIANS = 0.5;
const MAX_TEXT_LENGTH = 30;
/** @type {Record<string, number[]>} */
const DIRECTIONS = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] };

/**
 * @param {ActionRecord} record
 * @param {[number, number]} screenSize
 */
export function actionMarkers({ action, point }, screenSize) {
  const [width, height] = screenSize;
  const start = point ?? { x: width / 2, y: height / 2 };
  const end = action.to ?? (action.direction ? scrollEnd(start, action.direction) : null);
  const path = (point ? ringPath(point) : "") + (end ? arrowPath(start, end) : "");
  const text = action.action === "type" ? action.text : (action.option ?? action.keys);
  return [
    svg("path", { class: "halo", d: path }),
    svg("path", { d: path }),
    text && textMarker(text, start, screenSize),
  ];
}

/**
 * @param {Point} start
 * @param {string} direction
 */
function scrollEnd(start, direction) {
  const [dx, dy] = DIRECTIONS[direction] ?? [];
  return { x: start.x + SCROLL_ARROW_LENGTH * dx, y: start.y + SCROLL_ARROW_LENGTH * dy };
}

/**
 * Returns a circle made of two arcs, with a dot in its centre.
 * @param {Point} centre
 */
function ringPath({ x, y }) {
  const arc = `a${RING_RADIUS} ${RING_RADIUS} 0 1 0`;
  return `M${x - RING_RADIUS} ${y}${arc} ${2 * RING_RADIUS} 0${arc} ${-2 * RING_RADIUS} 0m${RING_RADIUS} 0h0`;
}

/**
 * @param {Point} start
 * @param {Point} end
 */
function arrowPath(start, end) {
  const backwards = Math.atan2(start.y - end.y, start.x - end.x);
  let path = `M${start.x} ${start.y}L${end.x} ${end.y}`;
  for (const angle of [backwards + ARROWHEAD_RADIANS, backwards - ARROWHEAD_RADIANS]) {
    path += `M${end.x} ${end.y}l${ARROWHEAD_LENGTH * Math.cos(angle)} ${ARROWHEAD_LENGTH * Math.sin(angle)}`;
  }
  return path;
}

/**
 * Places the text beside the point, on the side where it stays inside the screen.
 * @param {string} text
 * @param {Point} point
 * @param {[number, number]} screenSize
 */
function textMarker(text, { x, y }, [width, height]) {
  const isNearRight = x > width * 0.6;
  const isNearBottom = y > height - 80;
  const position = {
    x: x + (isNearRight ? 20 : -20),
    y: y + (isNearBottom ? -42 : 60),
    "text-anchor": isNearRight ? "end" : "start",
  };
  return svg("text", position, text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text);
}
