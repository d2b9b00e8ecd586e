// Gives this frame's visible text as Markdown, for the model.

import { codeOf, isCodeEditor } from "./code_editors.js";
import { checkStateOf } from "./describe.js";
import { allElements, childElementsOf, handleOf, isFrame, oneLine, parentOf, styleOf } from "./dom.js";
import { findTables } from "./tables.js";
import { MAX_TEXT_CHARS, fieldText, iconWordOf, indentOf, isShown, keepSpaces, restoreSpaces } from "./text.js";
import { shownContent, withShiftedDigits } from "./text.js";
import { hasUnloadedRows } from "./virtual_lists.js";

/** @import {Table} from "./tables.js" */

// This stands on both sides of a frame's handle, where the harness puts that frame's own text.
const FRAME_MARK = "\0";
const CUT_NOTE = "\n\n[The rest is over the limit of 1,000,000 characters.]";
const ROWS_NOT_LOADED = "[Some rows are not loaded. Scroll this list or turn its page, and read again.]";
const COLUMNS_NOT_LOADED = "[Some columns are not loaded. Scroll this table sideways, and read again.]";
const MAX_ADDRESS_CHARS = 200;
const ESCAPED_SYLLABLE = /%E[A-D](%[89AB][0-9A-F]){2}/gi;

/** @type {Map<Element, Table>} the table that each element is a part of, while the page is being read */
let tablesByPart = new Map();
/** @type {Set<Table>} */
let renderedTables = new Set();
/** @type {Map<Element, number>} */
let itemNumbers = new Map();

/** @returns {string | null} this document's address, if it is only the browser's viewer around a PDF */
export function pdfAddress() {
  return document.contentType === "application/pdf" ? location.href : null;
}

/** @returns {string} */
export function markdown() {
  if (!document.documentElement) return "";
  tablesByPart = findTables(document.documentElement);
  renderedTables = new Set();
  itemNumbers = new Map();
  const whole = render(document.documentElement);
  const pieces = whole.slice(0, MAX_TEXT_CHARS).split(FRAME_MARK);
  // A cut in the middle of a frame's handle leaves that frame out.
  if (pieces.length % 2 === 0) pieces.pop();
  const text = pieces.join(FRAME_MARK) + (whole.length > MAX_TEXT_CHARS ? CUT_NOTE : "");
  const tidy = text
    .replace(/[ \t]+/g, " ")
    .replace(/ ?\n ?/g, "\n")
    .replace(/\n{3,}/g, "\n\n");
  return restoreSpaces(tidy.trim()).normalize().toWellFormed();
}

/** @param {string} text */
function flattened(text) {
  return restoreSpaces(text).replace(/\s+/g, " ").trim();
}

/**
 * @param {Element} element
 * @returns {string}
 */
function contentOf(element) {
  const pieces = shownContent(element).map((piece) => (typeof piece === "string" ? piece : render(piece)));
  return withShiftedDigits(element, pieces.join(""));
}

/**
 * A table stands where its first part does.
 * @param {Element} element
 * @returns {string}
 */
function render(element) {
  const table = tablesByPart.get(element);
  if (!table) return renderElement(element);
  return renderedTables.has(table) ? "" : renderTable(table);
}

/**
 * @param {Element} element
 * @returns {string}
 */
function renderElement(element) {
  if (isFrame(element)) return element.clientHeight > 1 ? `\n\n${FRAME_MARK}${handleOf(element)}${FRAME_MARK}\n\n` : "";
  if (element instanceof HTMLBRElement) return "\n";
  if (element instanceof HTMLImageElement) return element.alt.trim() ? ` [image: ${oneLine(element.alt, 200)}] ` : "";
  if (element.matches("input, select, textarea")) return renderField(element);
  if (isCodeEditor(element)) return renderCodeEditor(element);
  const iconWord = iconWordOf(element);
  if (iconWord) return ` [icon: ${iconWord}] `;

  const content = (isDrawnChoice(element) ? checkMark(element) : "") + contentOf(element);
  if (!content.trim()) return content ? " " : "";
  const isPartial = !content.includes(ROWS_NOT_LOADED) && hasUnloadedRows(element);
  return markUp(element, isPartial ? `${content}\n${ROWS_NOT_LOADED}` : content);
}

/**
 * @param {Element} element
 * @param {string} content
 */
function markUp(element, content) {
  if (/^h[1-6]$/.test(element.localName)) {
    const level = Number(element.localName[1]);
    return `\n\n${"#".repeat(level)} ${flattened(content)}\n\n`;
  }
  if (element instanceof HTMLLIElement) return `\n${bullet(element)} ${content.trim()}`;
  let text = content;
  if (element instanceof HTMLAnchorElement) text = renderLink(element, flattened(content));
  else if (element.matches("del, s")) text = `~~${flattened(content)}~~`;
  if (element.matches("p, ul, ol, blockquote")) return `\n\n${text}\n\n`;
  const { display } = styleOf(element);
  // Editors and text effects put each letter in a box of its own.
  if (["inline", "contents"].includes(display) || (display === "inline-block" && /^\p{L}$/u.test(text))) return text;
  return /^inline|table-cell/.test(display) ? ` ${text} ` : `\n${text.trim()}\n`;
}

/** @param {HTMLLIElement} item */
function bullet(item) {
  const list = parentOf(item);
  if (!(list instanceof HTMLOListElement)) return "-";
  if (!itemNumbers.has(item)) childElementsOf(list).forEach((each, index) => itemNumbers.set(each, list.start + index));
  return `${itemNumbers.get(item)}.`;
}

/**
 * Only Hangul in UTF-8 is unescaped, because only that has the same bytes when the agent types it back.
 * @param {HTMLAnchorElement} anchor
 * @param {string} text
 */
function renderLink(anchor, text) {
  const leadsAway = /^https?:/.test(anchor.href) && !anchor.getAttribute("href")?.startsWith("#");
  const escaped = anchor.origin === location.origin ? anchor.href.slice(anchor.origin.length) : anchor.href;
  const address = escaped.replace(ESCAPED_SYLLABLE, (escapes) => {
    const character = new URLSearchParams(`=${escapes}`).get("") ?? "";
    return /^[가-힣]$/.test(character) ? character : escapes;
  });
  return leadsAway && address.length <= MAX_ADDRESS_CHARS ? `[${text}](${address})` : ` ${text} `;
}

/**
 * @param {Element} element
 * @returns {boolean} whether it has a state, and no field inside it that is read with that state
 */
function isDrawnChoice(element) {
  if (!element.hasAttribute("aria-checked")) return false;
  return ![...element.querySelectorAll("input[type=checkbox], input[type=radio]")].some(isShown);
}

/** @param {Element} element */
function checkMark(element) {
  return checkStateOf(element) === "checked" ? " [x] " : " [ ] ";
}

/** @param {Element} element */
function renderField(element) {
  const { type } = /** @type {HTMLInputElement} */ (element);
  if (["checkbox", "radio"].includes(type)) return checkMark(element);
  if (element instanceof HTMLSelectElement && (element.multiple || element.size > 1)) {
    return Array.from(element.options, ({ selected, label }) => ` [${selected ? "x" : " "}] ${oneLine(label)} `).join(
      "",
    );
  }
  const text = fieldText(element) ?? "";
  if (!text) return " ";
  if (["submit", "button", "reset"].includes(type)) return ` ${oneLine(text)} `;
  return type === "textarea" && text.includes("\n") ? fenced(text) : ` [${keepSpaces(text)}] `;
}

/** @param {Element} editor */
function renderCodeEditor(editor) {
  const isPartial = [editor, ...allElements(editor)].some(hasUnloadedRows);
  return fenced(codeOf(editor)) + (isPartial ? `${ROWS_NOT_LOADED}\n\n` : "");
}

/**
 * An agent that edits a text types all of it again, so it is given exactly.
 * @param {string} text
 */
function fenced(text) {
  let fence = "```";
  while (text.includes(fence) && fence.length < 20) fence += "`";
  return `\n\n${fence}\n${keepSpaces(text)}\n${fence}\n\n`;
}

/**
 * A long text is not repeated along its row.
 * @param {Table} table
 */
function renderTable(table) {
  renderedTables.add(table);
  /** @type {Map<Element, string>} */
  const texts = new Map();
  /** @type {(cell: Element | undefined, before: Element | undefined) => string} */
  const textOf = (cell, before) => {
    if (!cell) return "";
    const text = texts.get(cell) ?? cellText(cell);
    texts.set(cell, text);
    return cell === before && text.length > 40 ? "" : text;
  };
  const width = table.rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  const lines = table.rows.map((row) => {
    const cells = Array.from({ length: width }, (_, column) => textOf(row[column], row[column - 1]));
    return `| ${cells.join(" | ")} |`;
  });
  lines.splice(1, 0, `|${" --- |".repeat(width)}`);
  if (table.lacksRows) lines.push(ROWS_NOT_LOADED);
  if (table.lacksColumns) lines.push(COLUMNS_NOT_LOADED);
  return `\n\n${table.caption ? contentOf(table.caption) : ""}\n${lines.join("\n")}\n\n`;
}

/**
 * A cell of a grid may itself be a link, a field or a picture. One that holds a line of code keeps its indentation.
 * @param {Element} cell
 */
function cellText(cell) {
  const isWrapper = !cell.matches("a, img, input, select, textarea, del, s, [aria-checked]");
  const content = isWrapper ? contentOf(cell) : renderElement(cell);
  return indentOf(content) + flattened(content).replaceAll("|", "\\|");
}
