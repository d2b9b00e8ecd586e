// The little that is needed to tell a block or a waiting room from an ordinary page.

import { elementAt, lineage, tidy } from "./dom.js";

const CHALLENGES = "iframe[src*=captcha i], iframe[src*='challenges.cloudflare.com'], .g-recaptcha, .h-captcha, .cf-turnstile";
// Beyond this many elements a page has content, and its text is not worth gathering.
const SPARSE = 400;

/**
 * @param {Element | null | undefined} element
 * @returns {string} its text and its pictures' descriptions, since notices are often pictures
 */
function wording(element) {
  if (!(element instanceof HTMLElement) || element.getElementsByTagName("*").length > SPARSE) return "";
  const pictures = [...element.querySelectorAll("img[alt]")].filter((image) => image.checkVisibility());
  return tidy([element.innerText, ...pictures.map((image) => image.getAttribute("alt"))].join(" "), 3000);
}

export function gist() {
  /** @param {string} selector */
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const middle = lineage(elementAt({ x: innerWidth / 2, y: innerHeight / 2 }));
  const layer = middle.findLast((element) => /fixed|absolute/.test(getComputedStyle(element).position));
  const text = wording(document.body);
  return {
    url: location.href.slice(0, 2000),
    status: /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"))[0]?.responseStatus || null,
    pdf: document.contentType === "application/pdf",
    title: tidy(document.title, 200),
    text,
    layer: wording(layer),
    links: document.links.length,
    fields: text ? visible("input:read-write, textarea, select").length : 0,
    article: !!document.querySelector("article, time, meta[property='og:type'][content=article]"),
    challenge: !!text && visible(CHALLENGES).some((widget) => !widget.closest(".grecaptcha-badge")),
  };
}
