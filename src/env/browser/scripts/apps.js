// Runs in the isolated world as each document begins. A link to another program, such as `mailto:` or a payment app's,
// is dropped, as it is on a machine without that program. Left to the browser, it would replace the page with an error.

/** @type {{navigation?: EventTarget}} */ (globalThis).navigation?.addEventListener("navigate", (event) => {
  const { url } = /** @type {Event & {destination: {url: string}}} */ (event).destination;
  if (/^(https?|about|blob|data|javascript|chrome[\w-]*):/.test(url)) return;
  event.preventDefault();
  Reflect.set(globalThis, Symbol.for("gilnun.dropped"), url.slice(0, 200));
});
