// Describes an element as a person sees it: its role, label, value and state.

import { childrenOf, focusedElement, oneLine, selfAndAncestors, shadowOf } from "./dom.js";

/** @typedef {{role: string, label: string, value?: string, states: string[], options: string[]}} Description */

const ARIA_ROLES = new Set(
  `button checkbox combobox link menuitem menuitemcheckbox menuitemradio option radio searchbox slider spinbutton
  switch tab textbox treeitem`.split(/\s+/),
);
/** @type {Record<string, string | undefined>} */
const TAG_ROLES = { button: "button", summary: "button", select: "select", textarea: "textbox" };
/** @type {Record<string, string | undefined>} */
const INPUT_ROLES = {
  button: "button",
  submit: "button",
  reset: "button",
  image: "button",
  checkbox: "checkbox",
  radio: "radio",
  range: "slider",
  file: "file",
  color: "color",
  date: "date",
  time: "time",
  month: "month",
  week: "week",
  "datetime-local": "datetime",
};

/**
 * @param {Element} element
 * @returns {string | undefined} the role that its markup gives it
 */
export function roleOf(element) {
  if (element instanceof HTMLInputElement) return INPUT_ROLES[element.type] ?? "textbox";
  if (element instanceof HTMLSelectElement) return "select";
  const aria = element.getAttribute("role") ?? "";
  if (ARIA_ROLES.has(aria)) return aria;
  if (["a", "area"].includes(element.localName) && element.hasAttribute("href")) return "link";
  if (element instanceof HTMLOptionElement) return "option";
  return TAG_ROLES[element.localName] ?? (isEditingHost(element) ? "textbox" : undefined);
}

/** @param {Element} element */
function isEditingHost(element) {
  if (!(element instanceof HTMLElement) || !element.isContentEditable) return false;
  if (element === document.body) return true;
  return element.hasAttribute("contenteditable") && !element.parentElement?.isContentEditable;
}

/**
 * @param {Element} element
 * @returns {Element} the control that a click on the element operates, or else the element itself
 */
export function controlAround(element) {
  const path = selfAndAncestors(element);
  const marked = path.find((each) => roleOf(each) || each.hasAttribute("onclick") || each instanceof HTMLLabelElement);
  if (marked instanceof HTMLLabelElement) return marked.control ?? marked;
  if (marked && marked !== document.body) return marked;
  // The cursor is inherited, so the outermost element that has a pointer is the one that set it.
  const firstWithoutPointer = path.findIndex((each) => getComputedStyle(each).cursor !== "pointer");
  return path[firstWithoutPointer - 1] ?? element;
}

/**
 * @param {Element} element
 * @param {string} defaultRole the role of an element whose markup gives none
 * @returns {Description}
 */
export function describe(element, defaultRole) {
  const role = roleOf(element) ?? defaultRole;
  const options = element instanceof HTMLSelectElement ? [...element.options].filter(isOffered).slice(0, 100) : [];
  return {
    role,
    label: labelOf(element, role),
    value: valueOf(element, role),
    states: statesOf(element),
    options: options.map((option) => oneLine(option.label, 40)),
  };
}

/**
 * @param {HTMLOptionElement} option
 * @returns {boolean} whether a person could choose it
 */
export function isOffered(option) {
  return !option.matches(":disabled") && getComputedStyle(option).display !== "none";
}

/**
 * @param {Element} element
 * @param {string} role
 */
function labelOf(element, role) {
  /** @param {string} name */
  const attribute = (name) => () => element.getAttribute(name);
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const labelledBy = (element.getAttribute("aria-labelledby") ?? "").split(" ").map((id) => root.getElementById(id));
  const control = /** @type {HTMLInputElement} */ (element);
  const labels = [...(control.labels ?? [])];
  const isField = role !== "button" && (element.matches("input, select, textarea") || isEditingHost(element));
  const sources = [
    () => labelledBy.map((label) => (label ? wordsIn(label) : "")).join(" "),
    attribute("aria-label"),
    () => labels.map(wordsIn).join(" "),
    () => (isField ? "" : ownText(element)),
    attribute("alt"),
    attribute("placeholder"),
    attribute("title"),
    () => (isField ? neighbouringText(element) : element.textContent),
    attribute("name"),
    () => imageFileName(element),
  ];
  for (const source of sources) {
    const label = oneLine(source());
    if (label) return label;
  }
  return "";
}

/**
 * A bare image button often has nothing but a file name like btn_close.gif.
 * @param {Element} element
 */
function imageFileName(element) {
  const image = element.matches("[src]") ? element : element.querySelector("img");
  return image?.getAttribute("src")?.match(/[\w-]+\.\w{3,4}(?=$|\?)/)?.[0];
}

/** @param {Element} element */
function ownText(element) {
  if (element instanceof HTMLInputElement) return element.type === "image" ? "" : element.value;
  const isPlain = element instanceof HTMLElement && !shadowOf(element);
  return (isPlain && element.innerText.trim()) || wordsIn(element);
}

/**
 * @param {Node} node
 * @returns {string} its text and its pictures' descriptions, without what is inside fields
 */
function wordsIn(node) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  if (node.matches("select, textarea, script, style")) return "";
  const named = node.getAttribute("alt") ?? node.getAttribute("aria-label");
  return named ? ` ${named} ` : Array.from(childrenOf(node), wordsIn).join("");
}

/**
 * Older forms name a field only by the text or the table cell beside it.
 * @param {Element} field
 */
function neighbouringText(field) {
  const beside = field.matches("[type=checkbox], [type=radio]") ? field.nextSibling : field.previousSibling;
  const candidates = [beside, field.closest("td, dd")?.previousElementSibling];
  const texts = candidates.map((node) => (node ? wordsIn(node).trim() : ""));
  return texts.find((text) => /\p{L}/u.test(text) && text.length <= 30);
}

/**
 * @param {Element} element
 * @param {string} role
 */
function valueOf(element, role) {
  if (element instanceof HTMLSelectElement) {
    return oneLine(Array.from(element.selectedOptions, (option) => option.label).join(", "));
  }
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    if (["button", "checkbox", "radio"].includes(role)) return undefined;
    if (element instanceof HTMLInputElement && role === "slider") {
      return `${element.value} of ${element.min || 0} to ${element.max || 100}`;
    }
    return oneLine(element.type === "password" ? "•".repeat(element.value.length) : element.value);
  }
  if (element instanceof HTMLElement && isEditingHost(element)) return oneLine(element.innerText);
  return oneLine(element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow")) || undefined;
}

/** @param {Element} element */
function statesOf(element) {
  const states = {
    checked: element.matches("input:checked, [aria-checked=true]"),
    unchecked: element.matches("input[type=checkbox]:not(:checked), [aria-checked=false]"),
    selected: element.matches(
      "option:checked, [aria-selected=true], [aria-pressed=true], [aria-current]:not([aria-current=false])",
    ),
    expanded: element.matches("[aria-expanded=true], details[open] > summary"),
    disabled: element.matches(":disabled, [aria-disabled=true]"),
    readonly: element.matches("input[readonly], textarea[readonly]"),
    focused: element === focusedElement() && element.matches(":read-write"),
  };
  return Object.entries(states)
    .filter(([, holds]) => holds)
    .map(([state]) => state);
}
