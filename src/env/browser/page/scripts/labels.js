// Finds the name by which a person would call an element.

import { allElements, childrenOf, guarded, nearest, oneLine, selfAndAncestors, siblingOf, styleOf } from "./dom.js";
import { fieldReplacedBy, isOutOfSight } from "./replaced_fields.js";
import { plainText } from "./text.js";

/** @typedef {{label: string, also?: string}} Names */

// The text of a larger element is taken from the browser, which is quicker and less exact.
const MAX_WALKED_ELEMENTS = 300;
const MIN_LIST_LINES = 3;
// Libraries give these names to every picture or marker, so they tell none from another.
const GENERIC_NAME = /^(marker|image|img|icon|photo|button|link|마커|이미지|아이콘|사진|버튼|링크)$/i;
// An icon font draws a word such as "arrow_back" as a picture.
const ICON_LIGATURE = /^[a-z_]+$/;
const PLACEHOLDERS = ["placeholder", "aria-placeholder", "data-placeholder"];
const ICON_WORDS = "close|prev|next|search|menu|calendar|delete|edit|plus|minus|sort|filter|switch|expander|checkbox";
const ICON_CLASS = new RegExp(`(?:^|[\\s_-])(${ICON_WORDS})(?:$|[\\s_-])`, "i");

/**
 * Markup often names an element for screen readers in other words than it shows: a slide is "3 / 5". Both names are
 * then given, and the one that a person would use is the label.
 * @param {Element} element
 * @param {boolean} isField whether what it shows is its value, and not its name
 * @returns {Names}
 */
export function namesFor(element, isField) {
  const named = isField ? namedFieldOf(element) : element;
  const shown = oneLine(isField ? labelText(named) : captionOf(element));
  const given = oneLine(givenName(named));
  if (!given && !shown) return { label: fallbackName(element, isField) };
  const title = isField ? "" : oneLine(titleOf(element));
  const hasWords = /[\p{L}\p{N}]/u.test(shown);
  const [first, second] = given ? [given, hasWords ? shown : title] : [shown, GENERIC_NAME.test(shown) ? title : ""];
  if (!second || first.includes(second)) return { label: first };
  const prefersSecond = GENERIC_NAME.test(first) || (second === shown && !ICON_LIGATURE.test(shown));
  return prefersSecond ? { label: second, also: first } : { label: first, also: second };
}

/**
 * @param {Element} control
 * @returns {string} the text that it shows, without that of a list which it has opened
 */
function captionOf(control) {
  const text = control.role === "combobox" ? plainText(control) : ownText(control);
  if (text.split("\n", MIN_LIST_LINES).length < MIN_LIST_LINES) return text;
  const box = control.getBoundingClientRect();
  /** @param {Element} each */
  const isOpenList = (each) =>
    each.clientHeight > 0 && styleOf(each).position === "absolute" && each.getBoundingClientRect().top > box.bottom - 5;
  const list = [...allElements(control)].slice(0, MAX_WALKED_ELEMENTS).find(isOpenList);
  return (list && text.replace(plainText(list), "").trim()) || text;
}

/**
 * An editor's name is on the field that it replaces, or on the hidden one through which it takes its keys.
 * @param {Element} field
 */
function namedFieldOf(field) {
  return fieldReplacedBy(field) ?? guarded(field.querySelector("textarea[aria-label]")) ?? field;
}

/**
 * @param {Element} element
 * @returns {string | undefined} the name that its markup gives it
 */
export function givenName(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = (element.getAttribute("aria-labelledby") ?? "").split(" ");
  const names = [
    ids.map((id) => wordsIn(guarded(root.getElementById(id)))).join(" "),
    element.getAttribute("aria-label") ?? "",
    labelText(element),
    element.getAttribute("alt") ?? "",
  ];
  return names.find((name) => name.trim());
}

/** @param {Element} field */
function labelText(field) {
  const labels = /** @type {HTMLInputElement} */ (field).labels ?? [];
  return [...new Set(Array.from(labels, (label) => wordsIn(label).trim()))].join(" ");
}

/**
 * @param {Element} element
 * @param {boolean} isField
 */
function fallbackName(element, isField) {
  const sources = [
    () => PLACEHOLDERS.map((name) => element.getAttribute(name)).find(Boolean),
    () => (element.matches("[contenteditable]") && !element.textContent?.trim() ? plainText(element) : ""),
    () => (isField ? element.getAttribute("title") : titleOf(element)),
    () => (isField ? neighbouringText(element) : element.textContent),
    () => element.getAttribute("name"),
    () => imageFileName(element),
    () => (isField ? "" : iconName(element)),
  ];
  for (const source of sources) {
    const label = oneLine(source());
    if (label) return label;
  }
  return "";
}

/** @param {Element} element */
function titleOf(element) {
  const titled = element.hasAttribute("title") ? element : guarded(element.querySelector("[title]"));
  return titled?.getAttribute("title");
}

/**
 * A bare image button often has nothing but a file name like btn_close.gif.
 * @param {Element} element
 */
function imageFileName(element) {
  const image = element.matches("[src]") ? element : element.querySelector("img");
  return image?.getAttribute("src")?.match(/[\w-]+\.\w{3,4}(?=$|\?)/)?.[0];
}

/**
 * An icon that a style draws has nothing but a class like btn-close, or the entry of a tree that it opens.
 * @param {Element} element
 */
function iconName(element) {
  const classes = [element, ...element.querySelectorAll("i, span, svg")].map((each) => each.getAttribute("class"));
  const word = classes.slice(0, 4).join(" ").match(ICON_CLASS)?.[1];
  const icon = word ? `${word.toLowerCase()} icon` : "icon";
  const entry = nearest(element, "li") && oneLine(wordsAfter(element), 30);
  return entry ? `${icon} before ${entry}` : word && icon;
}

/**
 * @param {Element} icon
 * @returns {string} the words that follow it, also if another icon comes first
 */
function wordsAfter(icon) {
  const next = siblingOf(icon, "nextElementSibling");
  if (!(next instanceof Element)) return "";
  return wordsIn(next).trim() || wordsIn(siblingOf(next, "nextElementSibling"));
}

/** @param {Element} element */
export function ownText(element) {
  if (element instanceof HTMLInputElement) return element.type === "image" ? "" : element.value;
  const isLarge = element instanceof HTMLElement && element.getElementsByTagName("*").length > MAX_WALKED_ELEMENTS;
  return (isLarge ? element.innerText : plainText(element)).trim() || childrenOf(element).map(wordsIn).join("");
}

/**
 * @param {Node | null | undefined} node
 * @returns {string} its text and its pictures' descriptions, without what is inside fields
 */
function wordsIn(node) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  if (node.matches("select, textarea, script, style")) return "";
  const named = node.getAttribute("alt") ?? node.getAttribute("aria-label");
  return named ? ` ${named} ` : childrenOf(node).map(wordsIn).join("");
}

/**
 * Older forms name a field only by the text or the table cell beside it.
 * @param {Element} field
 */
function neighbouringText(field) {
  const isChoice = field.matches("[type=checkbox], [type=radio]");
  const cell = nearest(field, "td, dd");
  const cellBefore = cell && siblingOf(cell, "previousElementSibling");
  const isRowOfList =
    isChoice && !(cellBefore instanceof Element && cellBefore.matches("th, dt, :first-child:nth-last-child(2)"));
  const neighbours = [siblingOf(field, isChoice ? "nextSibling" : "previousSibling"), isRowOfList ? null : cellBefore];
  const texts = neighbours.map((node) => wordsIn(node).trim());
  return (
    texts.find((text) => /\p{L}/u.test(text) && text.length <= 30) ??
    (isChoice ? placeInList(field) : loneLabelNear(field))
  );
}

/**
 * @param {Element} field
 * @returns {string} the text of a label that is tied to no field, if it shares a wrapper with this field alone
 */
function loneLabelNear(field) {
  const wrappers = selfAndAncestors(field).slice(1, 6);
  const wrapper = wrappers.find((each) => each.querySelector("label"));
  const labels = wrapper?.querySelectorAll("label") ?? [];
  const fields = [...(wrapper?.querySelectorAll("input:not([type=hidden]), select, textarea") ?? [])];
  const isAlone = fields.every((each) => each === field || isOutOfSight(each));
  return labels.length === 1 && !labels[0].control && isAlone ? wordsIn(labels[0]) : "";
}

/**
 * @param {Element} checkbox
 * @returns {string} the text of its row, after the heading of its column if the row has several checkboxes
 */
function placeInList(checkbox) {
  const row = nearest(checkbox, "tr, li, [role=row]");
  if (!row || nearest(checkbox, "thead, [role=columnheader]")) return "";
  const cell = nearest(checkbox, "td");
  const hasSeveral = row.querySelectorAll("[type=checkbox], [type=radio]").length > 1;
  const heading =
    hasSeveral && cell instanceof HTMLTableCellElement && cell.closest("table")?.rows[0].cells[cell.cellIndex];
  return [heading ? ownText(heading) : "", oneLine(ownText(row), 40)].filter(Boolean).join(": ");
}
