// A select's own list is a window of the browser's, which takes no synthetic click and on some systems is in no
// screenshot. So a click on a select opens this list instead, in the top frame, where no small frame can cut it off.

import { isOffered } from "./describe.js";
import { elementAt, elementOf, tidy } from "./dom.js";

/** @import {Point, Rect} from "./dom.js" */
/** @typedef {{label: string, index: number | null, selected: boolean, color: string, background: string}} Row */

const ROW_HEIGHT = 24;
const MOST_ROWS = 20;

/** @type {HTMLSelectElement | null} */
let pressed = null;
/** @type {{list: HTMLElement, rows: Row[]} | null} */
let shown = null;

/**
 * Keeps the browser's list from opening on the coming click. The page still gets every event.
 * @param {string} handle
 * @returns {boolean} whether the element is a select that has such a list
 */
export function holdDropdown(handle) {
  const select = elementOf(handle);
  pressed = null;
  if (!(select instanceof HTMLSelectElement) || select.multiple || select.size > 1 || select.matches(":disabled")) return false;
  if (getComputedStyle(select).appearance === "base-select") return false;
  /** @param {Event} event */
  const hold = (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    select.focus({ preventScroll: true });
    pressed = select;
  };
  select.addEventListener("mousedown", hold, { once: true });
  return true;
}

/** @returns {{rect: Rect, rows: Row[]} | null} what the held list would have shown */
export function heldDropdown() {
  if (!pressed) return null;
  const entries = /** @type {(HTMLOptionElement | HTMLOptGroupElement)[]} */ ([...pressed.querySelectorAll("optgroup, option")]);
  const rows = entries.flatMap((entry) => {
    const { display, color, backgroundColor } = getComputedStyle(entry);
    const option = entry instanceof HTMLOptionElement ? entry : null;
    const index = option && isOffered(option) ? option.index : null;
    const isPainted = !backgroundColor.startsWith("rgba");
    const row = { label: tidy(entry.label), index, selected: !!option?.selected };
    return display === "none" ? [] : [{ ...row, color: isPainted ? color : "black", background: isPainted ? backgroundColor : "white" }];
  });
  const { x, y, width, height } = pressed.getBoundingClientRect();
  return { rect: { x, y, width, height }, rows };
}

/**
 * @param {Rect} anchor the select's box on screen
 * @param {Row[]} rows
 */
export function showDropdown(anchor, rows) {
  const [above, below] = [anchor.y, innerHeight - anchor.y - anchor.height];
  const wanted = Math.min(rows.length, MOST_ROWS) * ROW_HEIGHT + 2;
  const height = Math.min(wanted, Math.max(above, below));
  const host = document.createElement("gilnun-dropdown");
  const list = document.createElement("div");
  host.style.cssText = "all: initial !important; display: contents !important";
  host.attachShadow({ mode: "open" }).append(list);
  list.popover = "manual";
  list.style.cssText = `inset: auto; margin: 0; padding: 0; box-sizing: border-box; overflow: hidden auto;
    top: ${height <= below ? anchor.y + anchor.height : anchor.y - height}px; height: ${height}px;
    min-width: ${anchor.width}px; max-width: 100vw; border: 1px solid gray; background: white;
    font: 14px/${ROW_HEIGHT}px sans-serif; white-space: pre; overscroll-behavior: contain`;
  list.append(...rows.map(rowElement));
  document.documentElement.append(host);
  list.showPopover();
  list.style.left = `${Math.max(0, Math.min(anchor.x, innerWidth - list.offsetWidth))}px`;
  shown = { list, rows };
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

/** @param {number} place */
function highlight(place) {
  if (!shown) return;
  const { list, rows } = shown;
  rows.forEach((row, each) => {
    const element = /** @type {HTMLElement} */ (list.children[each]);
    row.selected = each === place;
    element.ariaSelected = String(row.selected);
    element.style.color = row.selected ? "white" : row.index === null ? "gray" : row.color;
    element.style.background = row.selected ? "#1967d2" : row.background;
  });
  list.scrollTop = Math.min(place * ROW_HEIGHT, Math.max(list.scrollTop, (place + 1) * ROW_HEIGHT - list.clientHeight));
}

/**
 * @param {string[]} keys
 * @returns {{index: number | null} | null} the option that they chose, no index if they only moved, or nothing if they close the list
 */
export function dropdownKey(keys) {
  const rows = shown?.rows ?? [];
  const offered = rows.filter((row) => row.index !== null);
  /** @type {Record<string, number | undefined>} */
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: MOST_ROWS, PageUp: -MOST_ROWS, End: Infinity, Home: -Infinity };
  for (const key of keys) {
    const [current, move] = [offered.findIndex((row) => row.selected), moves[key]];
    if (move === undefined) return ["Enter", "Tab", " "].includes(key) ? (offered[current] ?? null) : null;
    highlight(rows.indexOf(offered[Math.max(0, Math.min(offered.length - 1, current + move))]));
  }
  return shown && keys.length ? { index: null } : null;
}

/**
 * @param {Point} point
 * @returns {{index: number | null} | null} the list's row at that point, if the list is there
 */
export function dropdownRowAt(point) {
  const element = elementAt(point);
  if (!element || !shown?.list.contains(element)) return null;
  return shown.rows[[...shown.list.children].indexOf(element)] ?? { index: null };
}

export function hideDropdown() {
  document.querySelector("gilnun-dropdown")?.remove();
  shown = null;
}
