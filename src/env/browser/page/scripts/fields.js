// Tells the harness what it needs to know to type in a field or choose an option, and does the few things to fields
// that no input event can do.

import { controlAround, describe, isOffered } from "./describe.js";
import { elementOf, focusedElement, handleOf, isFrame, oneLine, overlap } from "./dom.js";
import { describeHit } from "./hit_test.js";

const PICKER_TYPES = ["date", "time", "month", "week", "datetime-local", "color", "range"];
const PASSWORD_LABEL = /^(새 ?|현재 ?)?(비밀 ?번호|패스워드|password)( ?(확인|입력))?$/i;

/** @returns what has the focus, in the shape that `hitAt` gives */
export function focusHit() {
  const element = focusedElement() ?? document.documentElement;
  const inside = isFrame(element) ? { x: 0, y: 0 } : undefined;
  return { handle: handleOf(element), element: describeHit(element), inside };
}

/**
 * @param {string} handle
 * @returns {"picker" | "keys" | "unsupported"} how text gets into the element
 */
export function textEntryOf(handle) {
  const element = elementOf(handle);
  const isPicker = element instanceof HTMLInputElement && PICKER_TYPES.includes(element.type) && !element.readOnly;
  if (isPicker) return "picker";
  return element?.matches(":read-write") ? "keys" : "unsupported";
}

/**
 * @param {string} handle
 * @returns {boolean} whether it is a field for a password or a card, even one whose text is shown
 */
export function isSecretField(handle) {
  const field = elementOf(handle);
  if (!(field instanceof HTMLInputElement)) return false;
  const textSecurity = getComputedStyle(field).getPropertyValue("-webkit-text-security");
  const isHidden = field.type === "password" || !["", "none"].includes(textSecurity);
  const isNamed =
    /password|one-time-code|cc-(number|csc)/.test(field.autocomplete) || /passw(or)?d|pwd$/i.test(field.name);
  return isHidden || isNamed || PASSWORD_LABEL.test(describe(field, "").label);
}

/**
 * Selects a field's text, so that typing replaces it. Many Korean sites swallow Control+A to stop copying.
 * @param {string} handle
 * @returns {boolean} whether the field had any text
 */
export function selectContents(handle) {
  const element = elementOf(handle);
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    element.select();
    return element.value !== "";
  }
  if (element?.textContent) getSelection()?.selectAllChildren(element);
  return !!element?.textContent;
}

/**
 * @param {string} handle
 * @returns {boolean} whether it lies over, under or around what has the focus
 */
export function overlapsFocus(handle) {
  const element = elementOf(handle);
  const focus = focusedElement();
  if (!element || !focus) return false;
  return controlAround(element) === focus || !!overlap(element.getBoundingClientRect(), focus.getBoundingClientRect());
}

/** @param {Element} field */
function dispatchChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * Fills a date, time or similar field, whose segments take keys differently in every locale.
 * @param {string} handle
 * @param {string} text
 * @returns {boolean} whether the field accepted the text
 */
export function fillPicker(handle, text) {
  const input = elementOf(handle);
  if (!(input instanceof HTMLInputElement)) return false;
  const date = text.match(/^(\d{4})\D{0,2}(\d\d?)\D{0,2}(\d\d?)\D?$/);
  const value =
    input.type === "date" && date
      ? date
          .slice(1)
          .map((part) => part.padStart(2, "0"))
          .join("-")
      : text;
  const before = input.value;
  input.value = value;
  const isAccepted = input.value === value;
  if (isAccepted) dispatchChange(input);
  else input.value = before;
  return isAccepted;
}

/**
 * @param {string} handle a select, or its label or one of its options
 * @returns {HTMLSelectElement | null}
 */
export function selectOf(handle) {
  const element = elementOf(handle);
  if (!element) return null;
  const select = controlAround(element).closest("select");
  if (select) return select;
  // Sites lay a drawn box over the real select, inside one small wrapper.
  const wrapped = element.parentElement?.querySelectorAll("select") ?? [];
  if (wrapped.length !== 1) return null;
  const box = element.getBoundingClientRect();
  const under = wrapped[0].getBoundingClientRect();
  const coincides = Math.abs(under.x - box.x) < 20 && Math.abs(under.y - box.y) < 20 && box.height < 3 * under.height;
  return coincides ? wrapped[0] : null;
}

/** @param {string} handle */
export function selectOptions(handle) {
  const select = selectOf(handle);
  if (!select) return null;
  return Array.from(select.options, (option) => ({
    label: oneLine(option.label, 300),
    offered: isOffered(option) && !select.matches(":disabled"),
  }));
}

/**
 * @param {string} handle
 * @param {number} index
 * @returns {string | null} the option's label
 */
export function chooseOption(handle, index) {
  const select = selectOf(handle);
  const option = select?.options[index];
  if (!select || !option) return null;
  select.focus({ preventScroll: true });
  // A person who picks what is already chosen causes no event either.
  if (!option.selected) {
    option.selected = true;
    dispatchChange(select);
  }
  return oneLine(option.label);
}

/**
 * Selects the next occurrence and scrolls to it, as the browser's find bar does.
 * @param {string} text
 * @param {boolean} fromStart
 * @returns {boolean} whether there was an occurrence
 */
export function findNext(text, fromStart) {
  if (fromStart) getSelection()?.removeAllRanges();
  const found = /** @type {{find(text: string): boolean}} */ (/** @type {unknown} */ (window)).find(text);
  if (!found) getSelection()?.removeAllRanges();
  return found;
}
