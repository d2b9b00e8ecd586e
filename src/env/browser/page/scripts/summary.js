// Gathers the few facts that are needed to tell a block or a waiting room from an ordinary page.

import { elementAt, guarded, oneLine, selfAndAncestors, styleOf } from "./dom.js";
import { plainText } from "./text.js";

const CAPTCHA_WIDGETS = `iframe[src*=captcha i], iframe[src*='challenges.cloudflare.com'],
  .g-recaptcha, .h-captcha, .cf-turnstile`;
// Beyond this many elements a page has content, and its text is not worth gathering.
const MAX_SPARSE_ELEMENTS = 400;

/**
 * @param {Element | null | undefined} element
 * @returns {string} its text and its pictures' descriptions, since notices are often pictures
 */
function sparseText(element) {
  if (!(element instanceof HTMLElement) || element.getElementsByTagName("*").length > MAX_SPARSE_ELEMENTS) return "";
  const pictures = [...element.querySelectorAll("img[alt]")].filter((image) => image.checkVisibility());
  return oneLine([plainText(element), ...pictures.map((image) => image.getAttribute("alt"))].join(" "), 3000);
}

export function summarize() {
  /** @param {string} selector */
  const visible = (selector) =>
    Array.from(document.querySelectorAll(selector), guarded).filter((element) => element.checkVisibility());
  const middle = selfAndAncestors(elementAt({ x: innerWidth / 2, y: innerHeight / 2 }));
  const layer = middle.findLast((element) => /fixed|absolute/.test(styleOf(element).position));
  const text = sparseText(document.body);
  const navigations = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  return {
    url: location.href.slice(0, 2000),
    status: navigations[0]?.responseStatus || null,
    pdf: document.contentType === "application/pdf",
    title: oneLine(document.title, 200),
    text,
    layer: sparseText(layer),
    links: document.links.length,
    fields: text ? visible("input:read-write, textarea, select").length : 0,
    article: !!document.querySelector("article, time, meta[property='og:type'][content=article]"),
    challenge: !!text && visible(CAPTCHA_WIDGETS).some((widget) => !widget.closest(".grecaptcha-badge")),
  };
}
