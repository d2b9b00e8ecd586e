// Runs as each document begins, before the other scripts are there. It notes what repeating timers change, for `scene.js`.

(() => {
  const MOST = 100;
  /** @type {Set<Node>} */
  const beating = new Set();
  Reflect.set(globalThis, Symbol.for("gilnun.beating"), beating);
  const changes = new MutationObserver(() => {});
  addEventListener("DOMContentLoaded", () => changes.observe(document, { subtree: true, childList: true, attributes: true, characterData: true }));
  // The shim says so as such a timer ends, so whatever is still to be reported is that timer's work.
  addEventListener("gilnun:beat", () => {
    beating.forEach((node) => node.isConnected || beating.delete(node));
    changes.takeRecords().forEach(({ target }) => beating.size < MOST && beating.add(target));
  });
})();
