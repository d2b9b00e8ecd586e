// Pairs a form's own field, which a library has hidden, with the widget that it draws in that field's place.

import { elementAt, selfAndAncestors, siblingOf, styleOf } from "./dom.js";

const SELECT_MARKUP = `[role=combobox], [role=listbox], [role=option], [aria-haspopup]:not([aria-haspopup=false]),
  [aria-expanded], input[readonly], summary, :has(> input[role=combobox])`;
const SELECT_CLASS = /select(?!ed|ion|able)|selbox|sel_|dropdown|drop_?down|combo|chosen|choices/i;
const TEXT_FIELDS = "input:not([type]), input[type=text], textarea";

/** @param {Element} element */
export function looksLikeSelect(element) {
  const names = `${element.localName} ${element.getAttribute("class")} ${element.getAttribute("id")}`;
  const isSmall = element.clientHeight < 150 || element.matches("[role=listbox]");
  return isSmall && (element.matches(SELECT_MARKUP) || SELECT_CLASS.test(names));
}

/** @param {Element} element */
function neighboursOf(element) {
  const siblings = [siblingOf(element, "nextElementSibling"), siblingOf(element, "previousElementSibling")];
  return siblings.filter((node) => node instanceof Element);
}

/** @param {Element} element */
function isBox(element) {
  return element.clientHeight > 10 && element.clientWidth > 10 && element.checkVisibility();
}

/**
 * A see-through select over a drawn box is still in use. One that neither the Tab key nor a pointer reaches is not.
 * @param {HTMLSelectElement} select
 */
function isInUse(select) {
  if (!isBox(select) || !select.checkVisibility({ visibilityProperty: true })) return false;
  const { x, y, width, height } = select.getBoundingClientRect();
  return select.tabIndex >= 0 || elementAt({ x: x + width / 2, y: y + height / 2 }) === select;
}

/**
 * A library that draws a select leaves the real one hidden beside it or inside it, and ignores changes to that one.
 * @param {Element} select
 * @returns {Element | undefined} the box that is drawn in its place
 */
export function drawnBoxFor(select) {
  if (!(select instanceof HTMLSelectElement) || isInUse(select)) return undefined;
  const candidates = [...neighboursOf(select), ...selfAndAncestors(select).slice(1, 3)];
  return candidates.find((each) => isBox(each) && !each.matches("label") && looksLikeSelect(each));
}

/**
 * @param {Element} field
 * @returns {boolean} whether it is see-through, tiny, clipped away or off the page
 */
export function isOutOfSight(field) {
  if (!field.checkVisibility({ opacityProperty: true })) return true;
  const box = field.getBoundingClientRect();
  const wrapper = selfAndAncestors(field)[1];
  const isClipped = styleOf(wrapper).overflow === "hidden" && Math.min(wrapper.clientWidth, wrapper.clientHeight) < 5;
  return isClipped || Math.min(box.width, box.height) < 5 || box.right < 0;
}

/**
 * The form's label stays with the field that an editor or a box of tags has replaced.
 * @param {Element} editor
 * @returns {Element | undefined} that field, if its label is shown
 */
export function fieldReplacedBy(editor) {
  if (editor instanceof HTMLInputElement && editor.labels?.length) return undefined;
  /** @param {Element} field */
  const isReplaced = (field) =>
    field.matches(TEXT_FIELDS) &&
    !!(/** @type {HTMLInputElement} */ (field).labels?.[0]?.checkVisibility()) &&
    isOutOfSight(field);
  return selfAndAncestors(editor).slice(0, 4).flatMap(neighboursOf).find(isReplaced);
}
