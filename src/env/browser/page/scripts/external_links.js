// Blocks a link to another program, such as `mailto:` or a payment app's, as a machine without that program would. The
// browser would otherwise replace the page with an error. This runs in the isolated world as each document begins.

/** @type {{navigation?: EventTarget}} */ (globalThis).navigation?.addEventListener("navigate", (event) => {
  const { url } = /** @type {Event & {destination: {url: string}}} */ (event).destination;
  if (/^(https?|about|blob|data|javascript|chrome[\w-]*):/.test(url)) return;
  event.preventDefault();
  Reflect.set(globalThis, Symbol.for("gilnun.externalUrl"), url.slice(0, 200));
});
