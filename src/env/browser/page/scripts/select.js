// Finds what kind of select an element belongs to, and chooses from the kinds whose lists the browser owns.

import { suggestionText, suggestionsOf } from "./browser_ui.js";
import { controlAround, groupOf, isOffered } from "./describe.js";
import { elementOf, focusedElement, handleOf, nearest, oneLine, parentOf, selfAndAncestors, viewport } from "./dom.js";
import { hasListNear } from "./drawn_list.js";
import { dispatchChange, fillField } from "./fields.js";
import { findClickPoint } from "./hit_test.js";
import { drawnBoxFor, looksLikeSelect } from "./replaced_fields.js";

/**
 * @param {Element} element a select, or its label or one of its options
 * @returns {HTMLSelectElement | null}
 */
function nativeSelectOf(element) {
  const select = nearest(controlAround(element), "select");
  if (select instanceof HTMLSelectElement) return select;
  // Sites lay a drawn box over the real select, inside one small wrapper.
  const wrapped = parentOf(element)?.querySelectorAll("select") ?? [];
  if (wrapped.length !== 1) return null;
  const box = element.getBoundingClientRect();
  const under = wrapped[0].getBoundingClientRect();
  const coincides = Math.abs(under.x - box.x) < 20 && Math.abs(under.y - box.y) < 20 && box.height < 3 * under.height;
  return coincides ? wrapped[0] : null;
}

/**
 * @param {string} handle
 * @returns how to choose from the select there, and for a drawn one, where to click it; null if there is none
 */
export function selectAt(handle) {
  const element = elementOf(handle);
  if (!element) return null;
  const control = controlAround(element);
  if (suggestionsOf(control).length) return { kind: "native", handle: handleOf(control) };
  const select = nativeSelectOf(element);
  const box = select && drawnBoxFor(select);
  if (select && !box) return { kind: "native", handle: handleOf(select) };

  const path = [control, ...selfAndAncestors(element).slice(0, 5)];
  if (!box && !path.some(looksLikeSelect) && !hasListNear(control)) return null;
  // A click on a label would reach only the field that the library hides.
  const onLabel = nearest(element, "label");
  const widget = box ?? (onLabel && onLabel !== control ? selfAndAncestors(control).find(canBeClicked) : element);
  const point = widget && findClickPoint(widget, viewport())?.point;
  return widget && point ? { kind: "drawn", handle: handleOf(widget), point } : null;
}

/** @param {Element} element */
function canBeClicked(element) {
  const isVisible = element.checkVisibility({ opacityProperty: true }) && element.clientWidth > 10;
  return isVisible && !element.matches("input") && !!findClickPoint(element, viewport());
}

/** @param {string} handle a select, or a field with suggestions */
export function nativeOptions(handle) {
  const field = elementOf(handle);
  if (!(field instanceof HTMLSelectElement)) {
    return suggestionsOf(field).map((option) => ({
      label: suggestionText(option),
      value: option.value,
      offered: true,
    }));
  }
  return Array.from(field.options, (option) => ({
    label: oneLine(option.label, 300),
    group: groupOf(option),
    value: option.value.toWellFormed(),
    offered: isOffered(option) && !field.matches(":disabled"),
  }));
}

/**
 * @param {string} handle a select, or a field with suggestions
 * @param {number} index
 * @returns {string | null} the option's label
 */
export function chooseOption(handle, index) {
  const field = elementOf(handle);
  if (!(field instanceof HTMLSelectElement)) {
    const suggestion = suggestionsOf(field)[index];
    return suggestion && fillField(handle, suggestion.value) ? oneLine(suggestion.value) : null;
  }
  const option = field.options[index];
  if (!option) return null;
  if (field !== focusedElement()) {
    // A popup, such as a calendar, closes when its field loses the focus, unless the button was pressed inside it.
    field.dispatchEvent(new MouseEvent("mousedown", { bubbles: true, composed: true }));
    field.focus({ preventScroll: true });
    field.dispatchEvent(new MouseEvent("mouseup", { bubbles: true, composed: true }));
  }
  // A person who picks what is already chosen causes no event either.
  if (!option.selected) {
    option.selected = true;
    dispatchChange(field);
  }
  return oneLine(option.label);
}
