// Describes an element as a person sees it: its role, label, value and state.

import { isCodeEditor } from "./code_editors.js";
import { elementOf, focusedElement, oneLine, parentOf, selfAndAncestors, styleOf } from "./dom.js";
import { givenName, namesFor } from "./labels.js";
import { plainText } from "./text.js";

/** @typedef {{role: string, label: string, also?: string, value?: string, states: string[], options: string[]}} Description */

const MAX_OPTIONS = 100;
const MAX_LINES_VALUE_CHARS = 300;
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
  if (isCodeEditor(element)) return true;
  if (!(element instanceof HTMLElement) || !element.isContentEditable) return hasEditContext(element);
  if (element === document.body) return true;
  return element.hasAttribute("contenteditable") && !parentOf(element)?.matches(":read-write");
}

/**
 * @param {Element} element
 * @returns {boolean} whether it is an editor that takes text through an `EditContext`, and draws the text itself
 */
export function hasEditContext(element) {
  return !!(/** @type {Element & {editContext?: object}} */ (element).editContext);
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
  const firstWithoutPointer = path.findIndex((each) => styleOf(each).cursor !== "pointer");
  return path[firstWithoutPointer - 1] ?? element;
}

/**
 * @param {Element} element
 * @param {string} defaultRole the role of an element whose markup gives none
 * @returns {Description}
 */
export function describe(element, defaultRole) {
  // A slider's drawn knob hides the real one.
  const hiddenSlider = element.clientWidth < 60 && element.querySelector(":scope > input[type=range]");
  if (hiddenSlider) return describe(hiddenSlider, defaultRole);
  const role = roleOf(element) ?? defaultRole;
  const hasValue = element.matches("input, select, textarea, [role=slider]") || isEditingHost(element);
  const isField = hasValue && role !== "button";
  const described = { role, ...namesFor(element, isField), value: valueOf(element, role) };
  return {
    ...described,
    ...(isField ? {} : drawnSelectNames(element)),
    states: statesOf(element),
    options: optionsOf(element),
  };
}

/**
 * A drawn select shows its choice, and has its name in its markup or on a field that it hides.
 * @param {Element} element
 * @returns {{also?: string}}
 */
function drawnSelectNames(element) {
  const fields = element.querySelectorAll("input[role=combobox], select");
  const also = fields.length === 1 && oneLine(givenName(fields[0]));
  return also ? { also } : {};
}

/**
 * @param {HTMLOptionElement} option
 * @returns {string} the label of its group, or an empty string
 */
export function groupOf(option) {
  return oneLine(option.closest("optgroup")?.label, 40);
}

/**
 * @param {Element} element
 * @returns {string[]} the labels of a select's options; those that share a label are followed by their groups
 */
function optionsOf(element) {
  if (!(element instanceof HTMLSelectElement)) return [];
  const options = [...element.options].filter(isOffered).slice(0, MAX_OPTIONS);
  const labels = options.map((option) => oneLine(option.label, 40));
  return labels.map((label, index) => {
    const group = labels.indexOf(label) !== labels.lastIndexOf(label) && groupOf(options[index]);
    return group ? `${label} (${group})` : label;
  });
}

/**
 * @param {HTMLOptionElement} option
 * @returns {boolean} whether a person could choose it
 */
export function isOffered(option) {
  return !option.matches(":disabled") && styleOf(option).display !== "none";
}

/**
 * An agent that retypes an editor's text must know its line breaks, and whether it has seen all of it.
 * @param {string} text
 */
function withLineBreaks(text) {
  const start = text.slice(0, MAX_LINES_VALUE_CHARS).normalize().toWellFormed();
  return text.length > MAX_LINES_VALUE_CHARS ? `${start}… [cut: read gives all ${text.length} characters]` : start;
}

/**
 * @param {Element} element
 * @param {string} role
 */
function valueOf(element, role) {
  if (element instanceof HTMLSelectElement) {
    return oneLine(Array.from(element.selectedOptions, (option) => option.label).join(", "));
  }
  if (element instanceof HTMLTextAreaElement) return withLineBreaks(element.value);
  if (element instanceof HTMLInputElement) {
    if (["button", "checkbox", "radio"].includes(role)) return undefined;
    if (role === "slider") return `${element.value} of ${element.min || 0} to ${element.max || 100}`;
    if (!element.value && element.role === "combobox") return choiceShownOver(element);
    return oneLine(element.type === "password" ? "•".repeat(element.value.length) : element.value);
  }
  // What an empty editor shows is its placeholder.
  if (isEditingHost(element)) return element.textContent?.trim() ? withLineBreaks(plainText(element).trimEnd()) : "";
  return oneLine(element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow")) || undefined;
}

/**
 * A select that can be searched leaves its field empty, and draws its choice over it.
 * @param {Element} field
 */
function choiceShownOver(field) {
  /** @param {Element} wrapper */
  const isTight = (wrapper) => wrapper.getBoundingClientRect().height < 1.5 * field.getBoundingClientRect().height + 10;
  const wrapper = selfAndAncestors(field).slice(1, 3).findLast(isTight);
  return wrapper && !wrapper.querySelector("label") ? oneLine(plainText(wrapper)) : "";
}

/**
 * A library that sets `aria-checked` may leave the field's own state behind.
 * @param {Element} element
 * @returns {"checked" | "unchecked" | "mixed" | undefined} its state, if it has one and its markup tells it
 */
export function checkStateOf(element) {
  if (element.matches("[type=checkbox]:indeterminate, [aria-checked=mixed], [data-indeterminate=true]")) return "mixed";
  if (element.matches("[aria-checked=true], input:checked:not([aria-checked=false])")) return "checked";
  if (element.matches("[aria-checked=false], input[type=checkbox], input[type=radio]")) return "unchecked";
  return undefined;
}

/**
 * @param {string} handle
 * @returns {string | null} the state of the control around that element as it is now, if that is known
 */
export function checkStateAt(handle) {
  const element = elementOf(handle);
  return (element && checkStateOf(controlAround(element))) ?? null;
}

/** @param {Element} element */
function statesOf(element) {
  const checkState = checkStateOf(element);
  const states = {
    checked: checkState === "checked",
    mixed: checkState === "mixed",
    unchecked: checkState === "unchecked" && !element.matches("input[type=radio]"),
    selected: element.matches(
      "option:checked, [aria-selected=true], [aria-pressed=true], [aria-current]:not([aria-current=false])",
    ),
    expanded: element.matches("[aria-expanded=true], details[open] > summary"),
    disabled: element.matches(":disabled, [aria-disabled=true]"),
    readonly: element.matches("input[readonly]:not([type=checkbox], [type=radio]), textarea[readonly]"),
    focused: element === focusedElement() && element.matches(":read-write") && document.hasFocus(),
  };
  return Object.entries(states)
    .filter(([, holds]) => holds)
    .map(([state]) => state);
}
