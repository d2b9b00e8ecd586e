// Finds the text that a person can see in this frame. Checks, the leak filter and `read` all find it here.

import { codeOf, isCodeEditor } from "./code_editors.js";
import { allElements, childrenOf, isFrame, isRendered, selfAndAncestors, shadowOf, styleOf } from "./dom.js";
import { drawnBoxFor } from "./replaced_fields.js";

// One frame's text is cut here, so that no more than this ever reaches the harness.
export const MAX_TEXT_CHARS = 1_000_000;
const NEVER_SHOWN = `script, style, noscript, template, video, audio, progress, meter, gilnun-dropdown,
  title, desc, metadata, defs, symbol, clipPath, mask, marker, pattern`;
// A carousel that loops has copies of its slides.
const COPIES = ".slick-cloned, .swiper-slide-duplicate, .bx-clone, .owl-item.cloned";
const SVG_TEXT_HOLDERS = "text, text *, foreignObject";
const ICON_FONT = /^"?Material (Icons|Symbols)/;
const ICON_WORD = /^\s*[a-z\d_]{2,40}\s*$/;
const ON_BASELINE = "0123456789+-−()";
const OFF_BASELINE = { sup: "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾", sub: "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎" };
// These are noncharacters, which Unicode sets aside for a program's own use. They are removed from the page's text.
const SPACES = " \n\t";
const KEPT_SPACES = "\ufdd0\ufdd1\ufdd2";
const LINE_END = "\ufdd3";
const PARAGRAPH_END = "\ufdd4";
const RESERVED = /[\0\ufdd0-\ufdd4]/g;

/**
 * @param {string} text
 * @returns {string} the text with stand-ins for its spaces and line breaks, which tidying leaves alone
 */
export function keepSpaces(text) {
  return text.replace(RESERVED, "").replace(/[ \n\t]/g, (space) => KEPT_SPACES[SPACES.indexOf(space)]);
}

/** @param {string} text */
export function restoreSpaces(text) {
  return text.replace(/[\ufdd0-\ufdd2]/g, (standIn) => SPACES[KEPT_SPACES.indexOf(standIn)]);
}

/**
 * @param {string} text
 * @returns {string} the stand-ins for the spaces and tabs with which its first line begins
 */
export function indentOf(text) {
  return text.trimStart().match(/^[\ufdd0\ufdd2]+(?=[^\ufdd0-\ufdd2])/)?.[0] ?? "";
}

/**
 * @param {Element} element
 * @returns {(Element | string)[]} the elements and the texts that it shows, in order
 */
export function shownContent(element) {
  const style = styleOf(element);
  if (isFrame(element) || style.contentVisibility === "hidden") return [];
  // A grid that is drawn on a canvas holds its cells as a table, for screen readers.
  if (element instanceof HTMLCanvasElement) return [...element.querySelectorAll("table")];
  const isClosed = element.matches("details:not([open])");
  const holdsText = !(element instanceof SVGElement) || element.matches(SVG_TEXT_HOLDERS);
  const showsText = holdsText && !isClosed && style.visibility === "visible";
  const content = [];
  for (const node of childrenOf(element)) {
    if (node instanceof Text && showsText) content.push(laidOut(node.data, style));
    if (!(node instanceof Element) || (isClosed && node.localName !== "summary")) continue;
    if (isShown(node) && !drawnBoxFor(node)) content.push(node);
  }
  const inOrder = fromTopDown(content);
  return showsText ? [generatedText(element, "::before"), ...inOrder, generatedText(element, "::after")] : inOrder;
}

/** @param {Element} element */
export function isShown(element) {
  const { display, position, left, opacity, pointerEvents } = styleOf(element);
  if (display === "none" || element.matches(NEVER_SHOWN) || element.matches(COPIES)) return false;
  if (position !== "absolute" && position !== "fixed") return true;
  if (isShrunkAway(element)) return false;
  // A closed menu is often only see-through, or moved far off the page. A short text there is for screen readers.
  const isMovedAway = element.childElementCount > 1 && parseFloat(left) + element.scrollWidth < -2000;
  const isOutOfUse = pointerEvents === "none" || element.matches("textarea, [aria-hidden=true]");
  return !isMovedAway && !(opacity === "0" && isOutOfUse && !element.matches("input"));
}

/**
 * A menu may be closed by scaling it to nothing, and a code editor takes its keys through a tiny field.
 * @param {Element} element
 */
function isShrunkAway(element) {
  // The transform of an element without a box is not resolved to a matrix.
  const { transform } = styleOf(element);
  const { a, b, c, d } = new DOMMatrix(transform.startsWith("matrix") ? transform : "none");
  return a * d === b * c || (element.matches("textarea") && element.clientWidth < 5) || clipsAllChildren(element);
}

/**
 * A field that grows with its text measures a copy of it in such a box. Only a fixed layer can show outside the box.
 * @param {Element} element
 */
function clipsAllChildren(element) {
  if (!element.childElementCount || styleOf(element).overflow !== "hidden") return false;
  if (element.clientWidth > 0 || element.clientHeight > 0) return false;
  return ![...allElements(element)].some((each) => styleOf(each).position === "fixed");
}

/**
 * @param {Element} element
 * @returns {string | undefined} its text, if an icon font draws that word as a picture
 */
export function iconWordOf(element) {
  if (element.childElementCount || !ICON_WORD.test(element.textContent ?? "")) return undefined;
  return ICON_FONT.test(styleOf(element).fontFamily) ? element.textContent?.trim() : undefined;
}

/**
 * A virtual list reuses its rows, so that only their places tell their order.
 * @param {(Element | string)[]} content
 */
function fromTopDown(content) {
  const rows = content.filter((piece) => piece instanceof Element);
  /** @param {Element} row */
  const isPlacedRow = (row) => styleOf(row).position === "absolute" && row.classList[0] === rows[0].classList[0];
  const hasOwnText = content.some((piece) => typeof piece === "string" && piece.trim());
  if (rows.length < 3 || hasOwnText || !rows.every(isPlacedRow)) return content;
  const placed = rows.map((row) => ({ row, box: row.getBoundingClientRect() }));
  // The lines of a converted document are placed too, and may stand in several columns.
  if (placed.some(({ box }) => box.left !== placed[0].box.left)) return content;
  return placed.sort((upper, lower) => upper.box.top - lower.box.top).map(({ row }) => row);
}

/**
 * @param {string} text
 * @param {CSSStyleDeclaration} style
 */
function laidOut(text, style) {
  const mode = style.getPropertyValue("white-space-collapse");
  // Code is often indented with no-break spaces.
  const isIndentedCode = text.includes("\u00a0") && style.fontFamily.includes("monospace");
  if (mode === "collapse") {
    const whole = text.replace(RESERVED, "");
    return (isIndentedCode ? whole.replaceAll("\u00a0", keepSpaces(" ")) : whole).replace(/\s+/g, " ");
  }
  return keepSpaces(mode === "preserve-breaks" ? text.replace(/ *\n */g, "\n").replace(/[ \t]+/g, " ") : text);
}

/**
 * @param {Element} element
 * @param {"::before" | "::after"} pseudoElement
 * @returns {string} the words that a style puts there. An icon or a bullet is left out.
 */
function generatedText(element, pseudoElement) {
  const style = styleOf(element, pseudoElement);
  const text = style.content.match(/^"([^"\\]*)"/)?.[1] ?? "";
  const isWords = /\p{N}|\p{L}{2}|[가-힣]/u.test(text) && style.display !== "none" && style.visibility === "visible";
  return isWords ? laidOut(style.display === "inline" ? text : ` ${text} `, style) : "";
}

/**
 * @param {Element} element
 * @returns {string | undefined} the digits in which a number is written there, if it stands above or below the line
 */
function shiftedDigitsOf(element) {
  const { localName } = element;
  if (localName === "sup" || localName === "sub") return OFF_BASELINE[localName];
  if (element.childElementCount) return undefined;
  const { verticalAlign } = styleOf(element);
  if (verticalAlign === "super") return OFF_BASELINE.sup;
  return verticalAlign === "sub" ? OFF_BASELINE.sub : undefined;
}

/**
 * Keeps a raised or lowered number apart from the one before it: ten to the sixth is 10⁶, and not 106.
 * @param {Element} element
 * @param {string} text the element's own text
 */
export function withShiftedDigits(element, text) {
  return text.replace(/^[-−+]?\d+\)?/, (number) => {
    const digits = shiftedDigitsOf(element);
    return digits ? Array.from(number, (sign) => digits[ON_BASELINE.indexOf(sign)]).join("") : number;
  });
}

/**
 * @param {Element} element
 * @returns {string | undefined} the text that it shows, if it is a field
 */
export function fieldText(element) {
  if (!element.matches("input, select, textarea")) return undefined;
  if (styleOf(element).visibility !== "visible") return "";
  if (element instanceof HTMLSelectElement) return Array.from(element.selectedOptions, ({ label }) => label).join("\n");
  const { type, value } = /** @type {HTMLInputElement} */ (element);
  return ["password", "checkbox", "radio", "image", "range", "color", "file"].includes(type) ? "" : value;
}

/**
 * @param {Element} element
 * @param {(text: string) => boolean} keepsEditable
 * @returns {string} its text, with marks where lines and paragraphs end
 */
function markedText(element, keepsEditable) {
  if (element instanceof HTMLBRElement) return keepSpaces("\n");
  if (iconWordOf(element)) return " ";
  if (isCodeEditor(element)) return keepSpaces(codeOf(element));
  const inField = fieldText(element);
  if (inField !== undefined) {
    const isLeftOut = element.matches(":read-write") && !keepsEditable(inField);
    return isLeftOut ? " " : ` ${keepSpaces(inField)} `;
  }
  /** @param {Element | string} piece */
  const textOf = (piece) => {
    if (typeof piece === "string") return piece;
    const text = markedText(piece, keepsEditable);
    const { display } = styleOf(piece);
    if (display === "table-cell" || piece.matches("[role=cell], [role=gridcell]")) return `${text}\t`;
    if (/^(inline|contents|ruby)/.test(display)) return text;
    const end = piece.localName === "p" ? PARAGRAPH_END : LINE_END;
    return end + text + end;
  };
  return withShiftedDigits(element, shownContent(element).map(textOf).join(""));
}

/**
 * Lays the text out as `innerText` does, with a line for each block and a tab between cells.
 * @param {Element} element
 * @param {(text: string) => boolean} keepsEditable whether this text counts, though it is in a field that can be typed in
 */
export function plainText(element, keepsEditable = () => false) {
  const tidy = markedText(element, keepsEditable)
    .replace(/ +/g, " ")
    .replace(/[ \t\ufdd3\ufdd4]+/g, (gap) => {
      if (gap.includes(PARAGRAPH_END)) return "\n\n";
      if (gap.includes(LINE_END)) return "\n";
      return gap.includes("\t") ? gap.replaceAll(" ", "") : gap;
    });
  return restoreSpaces(tidy.trim());
}

/**
 * @param {string | null} selector
 * @param {string | null} typedText if given, fields that can be typed in count, unless their text is a part of this
 * @returns {string[] | null} the text of each visible match, or of the whole frame; null for an invalid selector
 */
export function plainTexts(selector, typedText) {
  try {
    document.createDocumentFragment().querySelector(selector ?? "*");
  } catch {
    return null;
  }
  /** @param {string} text */
  const isFromSite = (text) => typedText?.includes(text.normalize("NFKC").replace(/\s/g, "").toLowerCase()) === false;
  const found = [...allElements()].filter((element) => element.matches(selector ?? ":root"));
  const matches = found.filter((element) => isRendered(element) && selfAndAncestors(element).every(isShown));
  return matches.map((element) => plainText(element, isFromSite).slice(0, MAX_TEXT_CHARS).toWellFormed());
}

/**
 * @param {Element} element
 * @returns {boolean} whether it may have a closed shadow root that the browser has not handed over
 */
export function mayHideRoot(element) {
  if (shadowOf(element)) return false;
  return element.localName.includes("-") || (element.matches("div, span") && !element.hasChildNodes());
}

/** @returns {Element[]} every such element, on the screen or off it */
export function possibleShadowHosts() {
  return [...allElements()].filter((element) => mayHideRoot(element) && element.getBoundingClientRect().height > 1);
}
