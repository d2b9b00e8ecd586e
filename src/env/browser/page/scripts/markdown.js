// Gives this frame's visible text, as Markdown for the model or plain for a check.

import { allElements, childrenOf, handleOf, isFrame, oneLine } from "./dom.js";

// This stands on both sides of a frame's handle, where the harness puts that frame's own text. It is removed from the
// page's text.
const FRAME_MARK = "\0";
// One frame's text is cut here, so that no more than this ever reaches the harness.
const MAX_TEXT_CHARS = 1_000_000;
const CUT_NOTE = "\n\n[The rest is over the limit of 1,000,000 characters.]";
const ON_BASELINE = "0123456789+-−()";
const OFF_BASELINE = { sup: "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾", sub: "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎" };
const SKIPPED_ELEMENTS = "script, style, noscript, template, svg, canvas, video, audio, gilnun-dropdown";

/** @returns {string | null} this document's address, if it is only the browser's viewer around a PDF */
export function pdfAddress() {
  return document.contentType === "application/pdf" ? location.href : null;
}

/** @returns {string} */
export function markdown() {
  const whole = document.documentElement ? render(document.documentElement) : "";
  const pieces = whole.slice(0, MAX_TEXT_CHARS).split(FRAME_MARK);
  // A cut in the middle of a frame's handle leaves that frame out.
  if (pieces.length % 2 === 0) pieces.pop();
  const text = pieces.join(FRAME_MARK) + (whole.length > MAX_TEXT_CHARS ? CUT_NOTE : "");
  return text
    .replace(/[ \t]*\n[ \t]*/g, "\n")
    .replace(/\n{3,}/g, "\n\n")
    .replace(/ {2,}/g, " ")
    .trim()
    .normalize()
    .toWellFormed();
}

/**
 * @param {Element} element
 * @returns {string}
 */
function contentOf(element) {
  const style = /** @type {CSSStyleDeclaration & {whiteSpaceCollapse: string}} */ (getComputedStyle(element));
  const { whiteSpaceCollapse, visibility } = style;
  const isClosed = element.matches("details:not([open])");
  /** @param {Node} node */
  const piece = (node) => {
    if (node instanceof Element) return isClosed && node.localName !== "summary" ? "" : render(node);
    if (!(node instanceof Text) || visibility !== "visible" || isClosed) return "";
    return node.data.replace(whiteSpaceCollapse === "collapse" ? /[\s\0]+/g : /\0/g, " ");
  };
  return Array.from(childrenOf(element), piece).join("");
}

/**
 * @param {Element} element
 * @returns {string}
 */
function render(element) {
  const { display } = getComputedStyle(element);
  if (display === "none" || element.matches(SKIPPED_ELEMENTS)) return "";
  if (isFrame(element)) return element.clientHeight > 1 ? `\n\n${FRAME_MARK}${handleOf(element)}${FRAME_MARK}\n\n` : "";
  if (element instanceof HTMLBRElement) return "\n";
  if (element instanceof HTMLImageElement) return element.alt.trim() ? ` [image: ${oneLine(element.alt, 200)}] ` : "";
  if (element.matches("input, select, textarea")) return renderField(element);
  if (element instanceof HTMLTableElement && isDataTable(element)) return renderTable(element);

  const content = withShiftedDigits(element, contentOf(element));
  const line = () => content.replace(/\s+/g, " ").trim();
  if (!content.trim()) return content ? " " : "";
  if (/^h[1-6]$/.test(element.localName)) {
    const level = Number(element.localName[1]);
    return `\n\n${"#".repeat(level)} ${line()}\n\n`;
  }
  if (element instanceof HTMLLIElement) return `\n${bullet(element)} ${content.trim()}`;
  let text = content;
  if (element instanceof HTMLAnchorElement) text = renderLink(element, line());
  else if (element.matches("del, s")) text = `~~${line()}~~`;
  if (element.matches("p, ul, ol, blockquote")) return `\n\n${text}\n\n`;
  if (["inline", "contents"].includes(display)) return text;
  return /^inline|table-cell/.test(display) ? ` ${text} ` : `\n${text.trim()}\n`;
}

/**
 * @param {Element} element
 * @returns {string | undefined} the digits in which a number is written there, if it stands above or below the line
 */
function shiftedDigitsOf(element) {
  const { localName, textContent } = element;
  if (localName === "sup" || localName === "sub") return OFF_BASELINE[localName];
  if (element.childElementCount || !/^[-−+]?\d/.test(textContent ?? "")) return undefined;
  const { verticalAlign } = getComputedStyle(element);
  if (verticalAlign === "super") return OFF_BASELINE.sup;
  return verticalAlign === "sub" ? OFF_BASELINE.sub : undefined;
}

/**
 * Keeps a raised or lowered number apart from the one before it: ten to the sixth is 10⁶, and not 106.
 * @param {Element} element
 * @param {string} text the element's own text
 */
function withShiftedDigits(element, text) {
  const digits = shiftedDigitsOf(element);
  if (!digits) return text;
  return text.replace(/^[-−+]?\d+\)?/, (number) =>
    Array.from(number, (sign) => digits[ON_BASELINE.indexOf(sign)]).join(""),
  );
}

/** @param {HTMLLIElement} item */
function bullet(item) {
  const list = item.parentElement;
  return list instanceof HTMLOListElement ? `${list.start + [...list.children].indexOf(item)}.` : "-";
}

/**
 * @param {HTMLAnchorElement} anchor
 * @param {string} text
 */
function renderLink(anchor, text) {
  const leadsAway = /^https?:/.test(anchor.href) && !anchor.getAttribute("href")?.startsWith("#");
  if (!leadsAway || anchor.href.length > 200) return ` ${text} `;
  const address = anchor.origin === location.origin ? anchor.href.slice(anchor.origin.length) : anchor.href;
  return `[${text}](${address})`;
}

/** @param {Element} element */
function renderField(element) {
  if (element instanceof HTMLSelectElement) return ` [${oneLine(element.selectedOptions[0]?.label)}] `;
  const { type, value, checked } = /** @type {HTMLInputElement} */ (element);
  if (["checkbox", "radio"].includes(type)) return checked ? " [x] " : " [ ] ";
  if (["submit", "button", "reset"].includes(type)) return ` ${oneLine(value)} `;
  return type === "password" || !value ? " " : ` [${oneLine(value, 2000)}] `;
}

/**
 * Older sites lay whole pages out in tables, which read better as plain blocks.
 * @param {HTMLTableElement} element
 */
function isDataTable(element) {
  const isGrid = element.rows.length > 1 && [...element.rows].some((row) => row.cells.length > 1);
  return isGrid && !element.querySelector("table, iframe");
}

/**
 * A merged cell is repeated in each row and column that it spans, so that every row can be read alone.
 * @param {HTMLTableElement} element
 */
function renderTable(element) {
  /** @param {Element} part */
  const isDrawn = (part) => part.checkVisibility();
  const rows = [...element.rows].filter(isDrawn);
  /** @type {string[][]} */
  const grid = rows.map(() => []);
  for (const [top, row] of rows.entries()) {
    let column = 0;
    for (const cell of [...row.cells].filter(isDrawn)) {
      while (grid[top][column] !== undefined) column++;
      const text = contentOf(cell).replace(/\s+/g, " ").trim().replaceAll("|", "\\|");
      for (const line of grid.slice(top, top + (cell.rowSpan || rows.length))) {
        for (let step = 0; step < Math.min(cell.colSpan, 30); step++) {
          // A long text is not repeated along its row.
          line[column + step] = step > 0 && text.length > 40 ? "" : text;
        }
      }
    }
  }
  const width = grid.reduce((widest, line) => Math.max(widest, line.length), 0);
  const lines = grid.map((line) => {
    const cells = Array.from({ length: width }, (_, column) => line[column] ?? "");
    return `| ${cells.join(" | ")} |`;
  });
  lines.splice(1, 0, `|${" --- |".repeat(width)}`);
  return `\n\n${element.caption ? contentOf(element.caption) : ""}\n${lines.join("\n")}\n\n`;
}

/**
 * Works like `innerText`, which by itself would join a raised digit to the number before it.
 * @param {Element} element
 * @returns {string}
 */
function plainText(element) {
  const whole = element instanceof HTMLElement ? element.innerText : (element.textContent ?? "");
  if (![...element.querySelectorAll("*")].some(shiftedDigitsOf)) return withShiftedDigits(element, whole);
  const isVisible = getComputedStyle(element).visibility === "visible";
  /** @param {Node} node */
  const piece = (node) => {
    if (!(node instanceof Element)) return node instanceof Text && isVisible ? node.data.replace(/\s+/g, " ") : "";
    if (node instanceof HTMLBRElement) return "\n";
    const { display } = getComputedStyle(node);
    if (display !== "contents" && !node.checkVisibility()) return "";
    return /^inline|contents/.test(display) ? plainText(node) : `\n${plainText(node)}\n`;
  };
  return withShiftedDigits(element, Array.from(element.childNodes, piece).join(""));
}

/**
 * @param {string | null} selector
 * @returns {string[] | null} the text of each visible match, or of the whole frame; null for an invalid selector
 */
export function plainTexts(selector) {
  try {
    const matches = [...allElements()].filter(
      (element) => element.matches(selector ?? "body") && element.checkVisibility(),
    );
    return matches.map((element) => plainText(element).slice(0, MAX_TEXT_CHARS).toWellFormed());
  } catch {
    return null;
  }
}
