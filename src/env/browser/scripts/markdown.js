// This frame's visible text, as Markdown for the model or plain for a check.

import { childrenOf, everyElement, handleOf, isFrame, tidy } from "./dom.js";

// Stands on both sides of a frame's handle, where the harness puts that frame's own text. No page text keeps one.
const FRAME_MARK = "\0";
// Of one frame's text. It is cut here, so that no more than this ever reaches the harness.
const MOST_CHARS = 1_000_000;
const CUT = "\n\n[The rest is over the limit of 1,000,000 characters.]";
const ON_BASELINE = "0123456789+-−()";
const OFF_BASELINE = { sup: "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾", sub: "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎" };
const UNREAD = "script, style, noscript, template, svg, canvas, video, audio, gilnun-dropdown";

/** @returns {string | null} this document's address, if it is only the browser's viewer around a PDF */
export function pdfAddress() {
  return document.contentType === "application/pdf" ? location.href : null;
}

/** @returns {string} */
export function markdown() {
  const whole = document.documentElement ? render(document.documentElement) : "";
  const pieces = whole.slice(0, MOST_CHARS).split(FRAME_MARK);
  // A cut in the middle of a frame's handle leaves that frame out.
  const text = pieces.slice(0, pieces.length % 2 ? undefined : -1).join(FRAME_MARK) + (whole.length > MOST_CHARS ? CUT : "");
  return text.replace(/[ \t]*\n[ \t]*/g, "\n").replace(/\n{3,}/g, "\n\n").replace(/ {2,}/g, " ").trim().normalize().toWellFormed();
}

/**
 * @param {Element} element
 * @returns {string}
 */
function contentOf(element) {
  const { whiteSpaceCollapse, visibility } = /** @type {CSSStyleDeclaration & {whiteSpaceCollapse: string}} */ (getComputedStyle(element));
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
  if (display === "none" || element.matches(UNREAD)) return "";
  if (isFrame(element)) return element.clientHeight > 1 ? `\n\n${FRAME_MARK}${handleOf(element)}${FRAME_MARK}\n\n` : "";
  if (element instanceof HTMLBRElement) return "\n";
  if (element instanceof HTMLImageElement) return element.alt.trim() ? ` [image: ${tidy(element.alt, 200)}] ` : "";
  if (element.matches("input, select, textarea")) return field(element);
  if (element instanceof HTMLTableElement && holdsData(element)) return table(element);

  const content = withShiftedDigits(element, contentOf(element));
  const line = () => content.replace(/\s+/g, " ").trim();
  if (!content.trim()) return content ? " " : "";
  if (/^h[1-6]$/.test(element.localName)) return `\n\n${"#".repeat(Number(element.localName[1]))} ${line()}\n\n`;
  if (element instanceof HTMLLIElement) return `\n${bullet(element)} ${content.trim()}`;
  const text = element instanceof HTMLAnchorElement ? link(element, line()) : element.matches("del, s") ? `~~${line()}~~` : content;
  if (element.matches("p, ul, ol, blockquote")) return `\n\n${text}\n\n`;
  if (["inline", "contents"].includes(display)) return text;
  return /^inline|table-cell/.test(display) ? ` ${text} ` : `\n${text.trim()}\n`;
}

/**
 * @param {Element} element
 * @returns {string | undefined} the digits in which a number is written there, if it stands above or below the line
 */
function digitsOf(element) {
  const { localName, textContent } = element;
  if (localName === "sup" || localName === "sub") return OFF_BASELINE[localName];
  if (element.childElementCount || !/^[-−+]?\d/.test(textContent ?? "")) return undefined;
  const { verticalAlign } = getComputedStyle(element);
  return verticalAlign === "super" ? OFF_BASELINE.sup : verticalAlign === "sub" ? OFF_BASELINE.sub : undefined;
}

/**
 * Keeps a raised or lowered number apart from the one before it: ten to the sixth is 10⁶, and not 106.
 * @param {Element} element
 * @param {string} text its own
 */
function withShiftedDigits(element, text) {
  const digits = digitsOf(element);
  if (!digits) return text;
  return text.replace(/^[-−+]?\d+\)?/, (number) => Array.from(number, (sign) => digits[ON_BASELINE.indexOf(sign)]).join(""));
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
function link(anchor, text) {
  const leadsAway = /^https?:/.test(anchor.href) && !anchor.getAttribute("href")?.startsWith("#");
  if (!leadsAway || anchor.href.length > 200) return ` ${text} `;
  return `[${text}](${anchor.origin === location.origin ? anchor.href.slice(anchor.origin.length) : anchor.href})`;
}

/** @param {Element} element */
function field(element) {
  if (element instanceof HTMLSelectElement) return ` [${tidy(element.selectedOptions[0]?.label)}] `;
  const { type, value, checked } = /** @type {HTMLInputElement} */ (element);
  if (["checkbox", "radio"].includes(type)) return checked ? " [x] " : " [ ] ";
  if (["submit", "button", "reset"].includes(type)) return ` ${tidy(value)} `;
  return type === "password" || !value ? " " : ` [${tidy(value, 2000)}] `;
}

/**
 * Older sites lay whole pages out in tables, which read better as plain blocks.
 * @param {HTMLTableElement} element
 */
function holdsData(element) {
  return element.rows.length > 1 && [...element.rows].some((row) => row.cells.length > 1) && !element.querySelector("table, iframe");
}

/**
 * A merged cell is repeated in each row and column that it spans, so that every row can be read alone.
 * @param {HTMLTableElement} element
 */
function table(element) {
  /** @param {Element} part */
  const isDrawn = (part) => part.checkVisibility();
  const rows = [...element.rows].filter(isDrawn);
  /** @type {string[][]} */
  const grid = rows.map(() => []);
  rows.forEach((row, top) => {
    let column = 0;
    for (const cell of [...row.cells].filter(isDrawn)) {
      while (grid[top][column] !== undefined) column++;
      const text = contentOf(cell).replace(/\s+/g, " ").trim().replaceAll("|", "\\|");
      for (const line of grid.slice(top, top + (cell.rowSpan || rows.length))) {
        for (let step = 0; step < Math.min(cell.colSpan, 30); step++) line[column + step] = step && text.length > 40 ? "" : text;
      }
    }
  });
  const width = grid.reduce((widest, line) => Math.max(widest, line.length), 0);
  const lines = grid.map((line) => `| ${Array.from({ length: width }, (_, column) => line[column] ?? "").join(" | ")} |`);
  lines.splice(1, 0, `|${" --- |".repeat(width)}`);
  return `\n\n${element.caption ? contentOf(element.caption) : ""}\n${lines.join("\n")}\n\n`;
}

/**
 * As `innerText`, which by itself would join a raised digit to the number before it.
 * @param {Element} element
 * @returns {string}
 */
function plainText(element) {
  const whole = element instanceof HTMLElement ? element.innerText : (element.textContent ?? "");
  if (![...element.querySelectorAll("*")].some(digitsOf)) return withShiftedDigits(element, whole);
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
 * @returns {string[] | null} the text of each visible match, or of the whole frame; nothing for an invalid selector
 */
export function plainTexts(selector) {
  try {
    const matches = [...everyElement()].filter((element) => element.matches(selector ?? "body") && element.checkVisibility());
    return matches.map((element) => plainText(element).slice(0, MOST_CHARS).toWellFormed());
  } catch {
    return null;
  }
}
