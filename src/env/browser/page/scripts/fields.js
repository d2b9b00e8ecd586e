// Tells the harness what it needs to know to type in a field, and does the few things to fields that no input event
// can do.

import { waitAtMost } from "./activity.js";
import { controlAround, describe, hasEditContext } from "./describe.js";
import { elementOf, focusedElement, handleOf, isFrame, nearest, overlap } from "./dom.js";
import { selfAndAncestors, styleOf, unguarded } from "./dom.js";
import { describeHit } from "./hit_test.js";
import { isOutOfSight } from "./replaced_fields.js";

const PICKER_TYPES = ["date", "time", "month", "week", "datetime-local", "color", "range"];
const PASSWORD_LABEL = /^(새 ?|현재 ?)?(비밀 ?번호|패스워드|password)( ?(확인|입력))?$/i;
const KEY_WIDGETS = "canvas, [role=textbox], [role=searchbox], [role=spinbutton], [role=gridcell]";
const PASTE_TIMEOUT_MS = 1000;

/** @returns what has the focus, in the shape that `hitAt` gives */
export function focusHit() {
  const element = focusedElement() ?? document.documentElement;
  const inside = isFrame(element) ? { x: 0, y: 0 } : undefined;
  return { handle: handleOf(element), element: describeHit(element), inside };
}

/**
 * @param {string} handle
 * @returns {{kind: "plain" | "editor" | "widget" | "unsupported"} | {kind: "picker", type: string}} how text gets in
 */
export function textEntryOf(handle) {
  const element = elementOf(handle);
  if (!element) return { kind: "unsupported" };
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    if (element.readOnly || element.matches(":disabled")) return { kind: "unsupported" };
    if (PICKER_TYPES.includes(element.type)) return { kind: "picker", type: element.type };
    if (!element.matches(":read-write")) return { kind: "unsupported" };
    // A code editor takes its keys through a field that it hides, and draws the text itself.
    return { kind: element instanceof HTMLTextAreaElement && isOutOfSight(element) ? "editor" : "plain" };
  }
  if (element.matches(":read-write") || hasEditContext(element)) return { kind: "editor" };
  const isInCell = nearest(element, "a, button, label, td, [role=gridcell]")?.matches("td, [role=gridcell]");
  const takesKeys = element.matches(KEY_WIDGETS) || (isInCell && nearest(element, "[role=grid]"));
  const isFocusableBox = element.matches(":is(div, span)[tabindex='0']:not([role])") && element.clientHeight < 100;
  const isSheet = element.matches("div[tabindex]:not([tabindex^='-'], [role]):has(td)");
  return { kind: takesKeys || isFocusableBox || isSheet ? "widget" : "unsupported" };
}

/**
 * @param {string} handle
 * @returns {boolean} whether it is a field for a password or a card, even one whose text is shown
 */
export function isSecretField(handle) {
  const field = elementOf(handle);
  if (!(field instanceof HTMLInputElement)) return false;
  const textSecurity = styleOf(field).getPropertyValue("-webkit-text-security");
  const isHidden = field.type === "password" || !["", "none"].includes(textSecurity);
  const isNamed =
    /password|one-time-code|cc-(number|csc)/.test(field.autocomplete) || /passw(or)?d|pwd$/i.test(field.name);
  return isHidden || isNamed || PASSWORD_LABEL.test(describe(field, "").label);
}

/**
 * @param {string} handle
 * @returns {{text: string, hasFocus: boolean} | null} null if the field is gone, or an editor keeps its text elsewhere
 */
export function contentOfField(handle) {
  const field = elementOf(handle);
  if (!field?.matches(":read-write") || (field instanceof HTMLTextAreaElement && isOutOfSight(field))) return null;
  const isPlain = field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement;
  return { text: (isPlain ? field.value : field.textContent).toWellFormed(), hasFocus: field === focusedElement() };
}

/**
 * A spreadsheet takes its keys through one hidden field. There Control+A selects all cells, and typing replaces a cell
 * anyway.
 * @param {string} handle
 * @returns {boolean} whether it is in a cell that has left the focus to such a field
 */
export function isSheetCell(handle) {
  const cell = nearest(elementOf(handle), "td, [role=gridcell]");
  const focus = focusedElement();
  const isHiddenField = focus instanceof HTMLTextAreaElement && isOutOfSight(focus);
  return !!cell && isHiddenField && !selfAndAncestors(focus).includes(cell);
}

/**
 * @param {string} handle
 * @returns {boolean} whether the page has selected one part of the field, as it does with the year of a date
 */
export function hasPartSelected(handle) {
  const { selectionStart, selectionEnd, value } = /** @type {HTMLInputElement} */ (elementOf(handle) ?? {});
  const length = (selectionEnd ?? 0) - (selectionStart ?? 0);
  return length > 0 && length < value.length;
}

/**
 * @param {string} handle
 * @returns {boolean} whether it lists matches for its text, of which Enter takes the first
 */
export function isCombobox(handle) {
  return !!elementOf(handle)?.matches("[role=combobox], [aria-autocomplete], [role=combobox] *");
}

/** @param {string} handle */
export function isEmptyField(handle) {
  const text = contentOfField(handle)?.text;
  return text?.replace(/[\u200b\ufeff]/g, "") === "" && !elementOf(handle)?.querySelector("img");
}

/**
 * Selects a field's text, so that typing replaces it. Many Korean sites swallow Control+A to stop copying.
 * An editor that has made a selection of its own keeps it.
 * @param {string} handle
 */
export function selectContents(handle) {
  const element = elementOf(handle);
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    if (!isOutOfSight(element) || element instanceof HTMLInputElement) element.select();
  } else if (element?.textContent && getSelection()?.type !== "Range") {
    getSelection()?.selectAllChildren(unguarded(element));
  }
}

/**
 * @param {string} handle
 * @returns {boolean} whether it lies over, under or around what has the focus
 */
export function overlapsFocus(handle) {
  const element = elementOf(handle);
  const focus = focusedElement();
  if (!element || !focus) return false;
  const isAround = selfAndAncestors(element)
    .slice(0, 8)
    .some((each) => isEditorAround(each, focus));
  const overlaps = !!overlap(element.getBoundingClientRect(), focus.getBoundingClientRect());
  return controlAround(element) === focus || overlaps || isAround;
}

/**
 * @param {Element} element
 * @param {Element} field
 * @returns {boolean} whether it is the editor that hides this field
 */
function isEditorAround(element, field) {
  const isNear = selfAndAncestors(field).slice(1, 3).includes(element);
  return isNear && field instanceof HTMLTextAreaElement && isOutOfSight(field);
}

/**
 * Offers the text to the editor that has the focus, as a paste does. The real clipboard is left alone, since all of a
 * browser's episodes share it.
 * @param {string} text
 * @returns {Promise<boolean>} whether the editor took the text. Some leave that to the browser, and some forbid pasting.
 */
export async function offerPaste(text) {
  const editor = focusedElement();
  // An editor of HTML paragraphs would paste all lines into one. The browser's own insertion gives it one for each.
  if (!editor || editor.querySelector(":scope > p")) return false;
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const paste = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
  let hasChanged = false;
  await waitAtMost(PASTE_TIMEOUT_MS, (done) => {
    const changes = new MutationObserver(() => {
      changes.disconnect();
      hasChanged = true;
      done();
    });
    changes.observe(editor.getRootNode(), { subtree: true, childList: true, characterData: true });
    if (editor.dispatchEvent(paste)) done();
  });
  return paste.defaultPrevented && hasChanged;
}

/** @param {Element} field */
export function dispatchChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * Gives a field the focus and a value, as a choice from the browser's own picker or suggestions does.
 * @param {string} handle
 * @param {string} value
 * @returns {boolean} whether the field accepted the value
 */
export function fillField(handle, value) {
  const input = elementOf(handle);
  if (!(input instanceof HTMLInputElement)) return false;
  input.focus({ preventScroll: true });
  const before = input.value;
  input.value = value;
  const isAccepted = input.value === value;
  if (isAccepted) dispatchChange(input);
  else input.value = before;
  return isAccepted;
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
