// Finds the elements that jQuery delegates click listeners to. Only the page's own world can see jQuery's records, so
// this function runs there. It changes nothing, and the harness ignores it if the page makes it fail.

/** @typedef {Record<string, {selector?: string}[] | undefined>} JQueryEvents */

/**
 * @this {Document}
 * @returns {Element[]} those that are on screen
 */
export function jQueryTargets() {
  const MAX_TARGETS = 500;
  const TYPES = ["click", "dblclick", "mousedown", "mouseup"];
  const jQuery = Reflect.get(window, "jQuery");

  /**
   * Newer versions keep the records on the node, and older ones keep only a number there.
   * @param {Node} node
   * @returns {JQueryEvents[]}
   */
  const recordsOf = (node) => {
    const keys = Object.getOwnPropertyNames(node).filter((key) => key.startsWith("jQuery"));
    const records = keys.map((key) => Reflect.get(node, key));
    return records.map((record) => (typeof record === "object" ? record : jQuery?.cache?.[record])?.events ?? {});
  };
  /** @param {Element} element */
  const isOnScreen = (element) => {
    const box = Element.prototype.getBoundingClientRect.call(element);
    return box.width > 0 && box.bottom > 0 && box.top < window.innerHeight;
  };

  const targets = [];
  for (const root of [this, ...Document.prototype.querySelectorAll.call(this, "*")]) {
    const handlers = recordsOf(root).flatMap((events) => TYPES.flatMap((type) => events[type] ?? []));
    for (const { selector } of handlers) {
      try {
        if (selector)
          targets.push(...[...root.querySelectorAll(selector.replace(/^\s*>/, ":scope >"))].filter(isOnScreen));
      } catch {
        // jQuery has selectors of its own, which the browser does not know.
      }
    }
  }
  return targets.slice(0, MAX_TARGETS);
}
