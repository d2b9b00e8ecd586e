// Gathers what the payment guard needs to know about a page and a control. It decides nothing.

import { controlAround, describe, roleOf } from "./describe.js";
import { allElements, childrenOf, elementOf, guarded, isRendered, oneLine, selfAndAncestors } from "./dom.js";

const MAX_PAGE_CHARS = 100_000;
const MAX_NAMED_CONTROLS = 400;
// The text around a control is that of its widest ancestor that has no more characters than this.
const MAX_NEARBY_CHARS = 500;
const EDITORS = "textarea, [contenteditable=true]";
// A site's footer lists the means of payment that it takes, on every page. An editor holds anyone's words.
const NOT_CONTENT = `script, style, noscript, body > footer, body > * > footer, #footer, [role=contentinfo],
  ${EDITORS}`;
const CHOICES = "input[type=radio], select, [role=radio], [role=tab], [aria-pressed]";
const BUTTONS = `button, [role=button], input[type=submit], input[type=button], input[type=image], [onclick],
  a[href^='#'], a[href^='javascript']`;

/**
 * @param {Node} node
 * @returns {string} its visible text and its pictures' descriptions, in reading order and through shadow roots
 */
function visibleWords(node) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  if (node.matches(NOT_CONTENT) || !isRendered(node)) return "";
  if (node instanceof HTMLSelectElement) return ` ${node.selectedOptions[0]?.label ?? ""} `;
  if (node instanceof HTMLInputElement) return node.matches("[type=text][readonly]") ? ` ${node.value}` : " ";
  const words = node.getAttribute("alt") ?? Array.from(childrenOf(node), visibleWords).join("");
  return node.matches("b, strong, em, i, span, font") ? words : ` ${words} `;
}

/**
 * @param {Element} element
 * @returns {string[]} for each of its labels: that label, its options and the names that its page's code knows it by
 */
function namesOf(element) {
  const { label, also, options } = describe(element, "");
  const attributes = ["name", "autocomplete"].map((name) => element.getAttribute(name) ?? "");
  return (also ? [label, also] : [label]).map((each) => [each, ...options, ...attributes].join(" | "));
}

/**
 * A styled radio button is often hidden behind its label.
 * @param {Element} element
 */
function isControlVisible(element) {
  const labels = /** @type {HTMLInputElement} */ (element).labels ?? [];
  return [element, ...labels].some((each) => each.checkVisibility());
}

/** @param {Element[]} elements */
function controlNames(elements) {
  /** @param {string} selector */
  const named = (selector) => {
    const found = elements.filter((element) => element.matches(selector) && isControlVisible(element));
    return found.slice(0, MAX_NAMED_CONTROLS).flatMap(namesOf);
  };
  return { choices: named(CHOICES), fields: named("input:read-write"), buttons: named(BUTTONS) };
}

/** @param {Element[]} elements */
function draftIn(elements) {
  const editors = elements.filter((element) => element.matches(EDITORS) && element.matches(":read-write"));
  return editors.map((editor) => (editor instanceof HTMLTextAreaElement ? editor.value : editor.textContent)).join(" ");
}

/** @param {Element} element */
function hasFewWords(element) {
  // This test comes first because it is much quicker.
  if ((element.textContent ?? "").length >= 20 * MAX_NEARBY_CHARS) return false;
  return oneLine(visibleWords(element), 2 * MAX_NEARBY_CHARS).length <= MAX_NEARBY_CHARS;
}

/** @param {Element} element */
function isSubmitButton(element) {
  return ["submit", "image"].includes(/** @type {HTMLInputElement} */ (element).type);
}

/** @returns the facts about this frame, or null if it cannot be seen */
export function checkoutPage() {
  if (!document.body || innerWidth * innerHeight < 100) return null;
  const headings = [...document.querySelectorAll("h1, h2")].filter((heading) => heading.checkVisibility()).slice(0, 3);
  const elements = [...allElements()];
  return {
    url: location.href.slice(0, 2000),
    titles: [document.title, ...headings.map(visibleWords)].map((title) => oneLine(title)),
    text: oneLine(visibleWords(document.body), MAX_PAGE_CHARS),
    draft: oneLine(draftIn(elements), MAX_PAGE_CHARS),
    ...controlNames(elements),
  };
}

/**
 * @param {string} handle
 * @param {boolean} byEnter whether it gets the Enter key, which in a field presses the form's first submit button
 */
export function checkoutControl(handle, byEnter) {
  const control = controlAround(elementOf(handle) ?? document.documentElement);
  const isMember = control instanceof HTMLInputElement || control instanceof HTMLButtonElement;
  const form = isMember ? guarded(control.form) : null;
  const members = [...(form?.elements ?? [])];
  const isInField = byEnter && roleOf(control) !== "button";
  const submit = isInField ? members.find(isSubmitButton) : control;
  const sendsForm = form && (isInField || isSubmitButton(control));
  const action = submit?.getAttribute("formaction") ?? form?.getAttribute("action") ?? "";
  const link = control.closest("a[href]:not([onclick], [href^='#'], [href=''])");
  const path = selfAndAncestors(control);
  const around = path.findLast((element) => element.matches("body, body *") && hasFewWords(element));
  const dialog = path.find((element) =>
    element.matches("dialog, [role=dialog], [role=alertdialog], [aria-modal=true]"),
  );
  return {
    names: namesOf(control).join(" | "),
    otherLabel: submit && describe(submit, "button").also,
    submit: isInField && submit ? describe(submit, "button").label : null,
    form: sendsForm ? { action: URL.parse(action, document.baseURI)?.href ?? "", ...controlNames(members) } : null,
    link: link instanceof HTMLAnchorElement && link.protocol.startsWith("http") ? link.href : null,
    nearby: around ? oneLine(visibleWords(around), MAX_NEARBY_CHARS) : "",
    dialog: dialog ? oneLine(visibleWords(dialog), MAX_NEARBY_CHARS) : null,
  };
}
