// Reports what the browser itself shows over a page, where a screenshot or a click may not reach it: a field's picker,
// its suggestions, the bubble that says why a form was not sent, and a tooltip.

import { describe } from "./describe.js";
import { elementOf, focusedElement, handleOf, oneLine, selfAndAncestors, styleOf } from "./dom.js";

const MAX_SUGGESTIONS = 20;

/** @type {Event[]} */
let invalidEvents = [];
/** @type {WeakMap<Event, EventTarget | null>} an event in a shadow root forgets its target when it has ended */
const invalidTargets = new WeakMap();

/** @param {Event} event */
export function noteInvalidField(event) {
  invalidEvents.push(event);
  invalidTargets.set(event, event.target);
}

/**
 * The browser puts the focus on the field whose bubble it shows. A page that shows its own message cancels the event.
 * @param {Element | null} field
 */
function validationBubbleOf(field) {
  const hasBubble = invalidEvents.some((event) => !event.defaultPrevented && invalidTargets.get(event) === field);
  const message = field && hasBubble && /** @type {HTMLInputElement} */ (field).validationMessage;
  return message ? { label: describe(field, "").label, message: oneLine(message, 300) } : null;
}

/**
 * @param {Element | null} field
 * @returns {HTMLOptionElement[]} the options of its datalist
 */
export function suggestionsOf(field) {
  const options = field instanceof HTMLInputElement && field.matches(":read-write") ? field.list?.options : null;
  return [...(options ?? [])].filter((option) => option.value && !option.disabled);
}

/**
 * @param {HTMLOptionElement} option
 * @returns {string} its value, followed by its label if that is another
 */
export function suggestionText({ value, label }) {
  return oneLine(label && label !== value ? `${value} (${label})` : value);
}

/** @param {Element | null} field */
function suggestionsShownFor(field) {
  const typed = field instanceof HTMLInputElement ? field.value : "";
  const fitting = suggestionsOf(field).filter(({ value, label }) =>
    `${value}\n${label}`.normalize().toLowerCase().includes(typed.toLowerCase()),
  );
  const isChosen = fitting.length === 1 && fitting[0].value === typed;
  return isChosen ? [] : fitting.slice(0, MAX_SUGGESTIONS).map(suggestionText);
}

/**
 * A window of the browser's takes no synthetic click, and on some systems it is in no screenshot. It closes when its
 * field is left.
 * @param {Element | null} focused
 * @param {string} selector finds the fields whose windows are open
 * @returns {HTMLElement | null} the field whose window was closed
 */
function closeWindowOf(focused, selector) {
  const field = focused?.matches(selector) ? focused : document.querySelector(selector);
  if (!(field instanceof HTMLElement) || styleOf(field).appearance === "base-select") return null;
  field.focus({ preventScroll: true });
  field.blur();
  field.focus({ preventScroll: true });
  return field;
}

/** @returns what the browser shows now, or has shown since this was last called */
export function takeBrowserUi() {
  const focused = document.hasFocus() ? focusedElement() : null;
  const withPicker = closeWindowOf(focused, "input:open:not([list])");
  const select = closeWindowOf(focused, "select:open");
  const report = {
    validation: validationBubbleOf(focused),
    suggestions: suggestionsShownFor(focused),
    picker: withPicker?.getAttribute("type")?.toLowerCase(),
    openSelect: select && handleOf(select),
  };
  invalidEvents = [];
  return report;
}

/**
 * @param {string} handle
 * @returns {string | null} the tooltip that appears while the pointer rests on the element
 */
export function tooltipOf(handle) {
  for (const element of selfAndAncestors(elementOf(handle))) {
    const inDrawing = element instanceof SVGElement ? element.querySelector(":scope > title")?.textContent : null;
    const tooltip = inDrawing ?? element.getAttribute("title");
    if (tooltip !== null) return oneLine(tooltip, 500) || null;
  }
  return null;
}
