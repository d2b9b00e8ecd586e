// Notes which nodes repeating timers change, for `scene.js`. This runs in the isolated world as each document begins,
// before the other scripts are installed.

(() => {
  const MAX_NODES = 100;
  /** @type {Set<Node>} */
  const changedByTimers = new Set();
  Reflect.set(globalThis, Symbol.for("gilnun.changedByTimers"), changedByTimers);
  const observer = new MutationObserver(() => {});
  addEventListener("DOMContentLoaded", () => {
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  });
  // The shim sends this event as such a timer's callback ends. Any change that is still to be reported is its work.
  addEventListener("gilnun:repeating-timer", () => {
    for (const node of changedByTimers) {
      if (!node.isConnected) changedByTimers.delete(node);
    }
    for (const { target } of observer.takeRecords()) {
      if (changedByTimers.size < MAX_NODES) changedByTimers.add(target);
    }
  });
})();
