// Draws a list that stands in for a select's own.
//
// A select's own list is a window of the browser's, which takes no synthetic click and on some systems is in no
// screenshot. So a click on a select opens this list instead, in the top frame, where no small frame can cut it off.

import { isOffered } from "./describe.js";
import { elementAt, elementOf, nearest, oneLine, styleOf } from "./dom.js";

/** @import {Point, Rect} from "./dom.js" */
/** @typedef {{label: string, index: number | null, selected: boolean, color: string, background: string}} Row */

const ROW_HEIGHT = 24;
const MAX_VISIBLE_ROWS = 20;

/** @type {HTMLSelectElement | null} */
let interceptedSelect = null;
/** @type {{host: HTMLElement, list: HTMLElement, rows: Row[]} | null} */
let openList = null;

/**
 * Keeps the browser's list from opening on the coming click. The page still gets every event.
 * @param {string} handle
 * @returns {boolean} whether the element is a select that has such a list
 */
export function interceptDropdown(handle) {
  const select = elementOf(handle);
  interceptedSelect = null;
  if (!(select instanceof HTMLSelectElement)) return false;
  if (select.multiple || select.size > 1 || select.matches(":disabled")) return false;
  if (styleOf(select).appearance === "base-select") return false;
  /** @param {Event} event */
  const intercept = (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    select.focus({ preventScroll: true });
    interceptedSelect = select;
  };
  select.addEventListener("mousedown", intercept, { once: true });
  return true;
}

/** @returns {boolean} whether the click reached the select, and would have opened its list */
export function hasInterceptedClick() {
  return interceptedSelect !== null;
}

/**
 * @param {string} handle
 * @returns {{rect: Rect, rows: Row[]} | null} what the browser's own list would show
 */
export function dropdownOf(handle) {
  const select = elementOf(handle);
  if (!select) return null;
  /** @type {NodeListOf<HTMLOptionElement | HTMLOptGroupElement>} */
  const entries = select.querySelectorAll("optgroup, option");
  const rows = [];
  for (const entry of entries) {
    const { display, color, backgroundColor } = styleOf(entry);
    if (display === "none") continue;
    const option = entry instanceof HTMLOptionElement ? entry : null;
    const isOpaque = !backgroundColor.startsWith("rgba");
    rows.push({
      label: oneLine(entry.label),
      index: option && isOffered(option) ? option.index : null,
      selected: !!option?.selected,
      color: isOpaque ? color : "black",
      background: isOpaque ? backgroundColor : "white",
    });
  }
  const { x, y, width, height } = select.getBoundingClientRect();
  return { rect: { x, y, width, height }, rows };
}

/**
 * @param {Rect} anchor the select's box on screen
 * @param {Row[]} rows
 */
export function showDropdown(anchor, rows) {
  const above = anchor.y;
  const below = innerHeight - anchor.y - anchor.height;
  const wanted = Math.min(rows.length, MAX_VISIBLE_ROWS) * ROW_HEIGHT + 2;
  const height = Math.min(wanted, Math.max(above, below));
  const host = document.createElement("gilnun-dropdown");
  const list = document.createElement("div");
  // While a modal dialog is open, only what is inside it can be clicked.
  const middle = { x: anchor.x + anchor.width / 2, y: anchor.y + anchor.height / 2 };
  const parent = nearest(elementAt(middle), ":modal") ?? document.documentElement;
  // The list is measured in the screen's pixels, whatever zoom the page has set.
  host.style.cssText = `all: initial !important; display: contents !important; zoom: ${1 / parent.currentCSSZoom} !important`;
  host.attachShadow({ mode: "open" }).append(list);
  list.popover = "manual";
  list.style.cssText = `inset: auto; margin: 0; padding: 0; box-sizing: border-box; overflow: hidden auto;
    top: ${height <= below ? anchor.y + anchor.height : anchor.y - height}px; height: ${height}px;
    min-width: ${anchor.width}px; max-width: 100vw; border: 1px solid gray; background: white;
    font: 14px/${ROW_HEIGHT}px sans-serif; white-space: pre; overscroll-behavior: contain`;
  list.append(...rows.map(rowElement));
  parent.append(host);
  list.showPopover();
  list.style.left = `${Math.max(0, Math.min(anchor.x, innerWidth - list.offsetWidth))}px`;
  openList = { host, list, rows };
  highlight(rows.findIndex((row) => row.selected));
}

/** @param {Row} row */
function rowElement({ label, index }) {
  const element = document.createElement("div");
  element.textContent = label;
  element.style.cssText = `height: ${ROW_HEIGHT}px; padding: 0 20px 0 6px`;
  element.role = index === null ? null : "option";
  return element;
}

/** @param {number} position */
function highlight(position) {
  if (!openList) return;
  const { list, rows } = openList;
  for (const [each, row] of rows.entries()) {
    const element = /** @type {HTMLElement} */ (list.children[each]);
    row.selected = each === position;
    element.ariaSelected = String(row.selected);
    const color = row.index === null ? "gray" : row.color;
    element.style.color = row.selected ? "white" : color;
    element.style.background = row.selected ? "#1967d2" : row.background;
  }
  // The list scrolls no further than is needed to show the row.
  const rowTop = position * ROW_HEIGHT;
  list.scrollTop = Math.min(rowTop, Math.max(list.scrollTop, rowTop + ROW_HEIGHT - list.clientHeight));
}

/**
 * @param {string[]} keys
 * @returns {{index: number | null} | null} the row that the keys chose, a row with no index if they only moved the
 *   highlight, or null if they close the list
 */
export function dropdownKey(keys) {
  const rows = openList?.rows ?? [];
  const offered = rows.filter((row) => row.index !== null);
  /** @type {Record<string, number | undefined>} */
  const moves = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: MAX_VISIBLE_ROWS,
    PageUp: -MAX_VISIBLE_ROWS,
    End: Infinity,
    Home: -Infinity,
  };
  for (const key of keys) {
    const current = offered.findIndex((row) => row.selected);
    const move = moves[key];
    if (move === undefined) return ["Enter", "Tab", " "].includes(key) ? (offered[current] ?? null) : null;
    const next = Math.max(0, Math.min(offered.length - 1, current + move));
    highlight(rows.indexOf(offered[next]));
  }
  return openList && keys.length ? { index: null } : null;
}

/**
 * @param {Point} point
 * @returns {{index: number | null} | null} the list's row at that point, if the list is there
 */
export function dropdownRowAt(point) {
  const element = elementAt(point);
  if (!element || !openList?.list.contains(element)) return null;
  return openList.rows[[...openList.list.children].indexOf(element)] ?? { index: null };
}

export function hideDropdown() {
  openList?.host.remove();
  openList = null;
}
