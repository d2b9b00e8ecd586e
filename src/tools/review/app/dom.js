// Builds elements. A string always becomes text here, so nothing from a trace can become markup.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Replaces the element's children. A child that is `false`, `null`, `undefined` or empty is skipped.
 * @param {Element} element
 * @param {...Child} children
 */
export function setChildren(element, ...children) {
  const present = children.flat(2).filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * A function, as in `onclick`, becomes an event listener.
 * @param {Element} element
 * @param {Attributes} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
}

/**
 * Creates an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the element's class.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, typeof attributes === "string" ? { class: attributes } : attributes);
  setChildren(element, ...children);
  return element;
}

/**
 * Creates an SVG element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  setChildren(element, ...children);
  return element;
}

/** @param {string} key */
export const kbd = (key) => h("kbd", {}, key);

/**
 * Creates a button that looks like a link.
 * @param {() => unknown} onclick
 * @param {...Child} children
 */
export const linkButton = (onclick, ...children) => h("button", { class: "link", onclick }, ...children);

/**
 * Creates a button without a border.
 * @param {() => unknown} onclick
 * @param {...Child} children
 */
export const quietButton = (onclick, ...children) => h("button", { class: "quiet", onclick }, ...children);

/**
 * Joins the parts that are present into one line.
 * @param {(string | null | undefined | false)[]} parts
 */
export const joinWithDots = (parts) => parts.filter(Boolean).join(" · ");

/**
 * Finds an element that `index.html` always has.
 * @param {string} selector
 */
export const pageElement = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
