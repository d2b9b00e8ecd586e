// What the payment guard needs to know of a page and of a control. It only gathers; the guard decides.

import { controlAround, describe, roleOf } from "./describe.js";
import { childrenOf, elementOf, everyElement, lineage, tidy } from "./dom.js";

const MOST_WORDS = 100_000;
const MOST_CONTROLS = 400;
// The text around a control is that of its widest ancestor that has no more than this.
const NEARBY = 500;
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
  if (node.matches(NOT_CONTENT) || !(node.checkVisibility() || getComputedStyle(node).display === "contents")) return "";
  if (node instanceof HTMLSelectElement) return ` ${node.selectedOptions[0]?.label ?? ""} `;
  if (node instanceof HTMLInputElement) return node.matches("[type=text][readonly]") ? ` ${node.value}` : " ";
  const words = node.getAttribute("alt") ?? Array.from(childrenOf(node), visibleWords).join("");
  return node.matches("b, strong, em, i, span, font") ? words : ` ${words} `;
}

/**
 * @param {Element} element
 * @returns {string} its label, its options and the names that its page's code knows it by
 */
function namesOf(element) {
  const { label, options } = describe(element, "");
  return [label, ...options, ...["name", "autocomplete"].map((name) => element.getAttribute(name) ?? "")].join(" | ");
}

/**
 * A styled radio button is often hidden behind its label.
 * @param {Element} element
 */
function isOnShow(element) {
  return [element, .../** @type {HTMLInputElement} */ (element).labels ?? []].some((each) => each.checkVisibility());
}

/** @param {Element[]} elements */
function controlNames(elements) {
  /** @param {string} selector */
  const named = (selector) => {
    const found = elements.filter((element) => element.matches(selector) && isOnShow(element));
    return found.slice(0, MOST_CONTROLS).map(namesOf);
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
  // The first test is much quicker.
  return (element.textContent ?? "").length < 20 * NEARBY && tidy(visibleWords(element), 2 * NEARBY).length <= NEARBY;
}

/** @returns nothing for a frame that cannot be seen */
export function checkoutPage() {
  if (!document.body || innerWidth * innerHeight < 100) return null;
  const headings = [...document.querySelectorAll("h1, h2")].filter((heading) => heading.checkVisibility()).slice(0, 3);
  const elements = [...everyElement()];
  return {
    url: location.href.slice(0, 2000),
    titles: [document.title, ...headings.map(visibleWords)].map((title) => tidy(title)),
    text: tidy(visibleWords(document.body), MOST_WORDS),
    draft: tidy(draftIn(elements), MOST_WORDS),
    ...controlNames(elements),
  };
}

/**
 * @param {string} handle
 * @param {boolean} byEnter whether it gets the Enter key, which in a field presses the form's first submit button
 */
export function checkoutControl(handle, byEnter) {
  const control = controlAround(elementOf(handle) ?? document.documentElement);
  const form = control instanceof HTMLInputElement || control instanceof HTMLButtonElement ? control.form : null;
  // A field can shadow any of a form's own properties.
  const members = /** @type {HTMLInputElement[]} */ (form ? [...Reflect.get(HTMLFormElement.prototype, "elements", form)] : []);
  const isSubmit = (/** @type {Element} */ element) => ["submit", "image"].includes(/** @type {HTMLInputElement} */ (element).type);
  const isInField = byEnter && roleOf(control) !== "button";
  const submit = isInField ? members.find(isSubmit) : control;
  const sendsForm = form && (isInField || isSubmit(control));
  const action = submit?.getAttribute("formaction") ?? form?.getAttribute("action") ?? "";
  const link = control.closest("a[href]:not([onclick], [href^='#'], [href=''])");
  const line = lineage(control);
  const around = line.findLast((element) => element.matches("body, body *") && hasFewWords(element));
  const layer = line.find((element) => element.matches("dialog, [role=dialog], [role=alertdialog], [aria-modal=true]"));
  return {
    names: namesOf(control),
    submit: isInField && submit ? describe(submit, "button").label : null,
    form: sendsForm ? { action: URL.parse(action, document.baseURI)?.href ?? "", ...controlNames(members) } : null,
    link: link instanceof HTMLAnchorElement && link.protocol.startsWith("http") ? link.href : null,
    nearby: around ? tidy(visibleWords(around), NEARBY) : "",
    dialog: layer ? tidy(visibleWords(layer), NEARBY) : null,
  };
}
