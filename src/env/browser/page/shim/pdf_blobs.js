// Hands a copy of each PDF that the page makes to the harness, for `read`. It cannot be fetched later: pages revoke a
// blob's address as soon as they have opened it, and the browser's viewer gives no text.

(() => {
  const MAX_PDF_BYTES = 30 << 20;
  const NativeFileReader = FileReader;
  const NativeRequest = XMLHttpRequest;
  /** @type {Set<string>} */
  const unread = new Set();
  const { apply } = Reflect;
  /** @type {(payload: string) => void} */
  const send = Reflect.get(globalThis, "gilnunKeepPdf");
  Reflect.deleteProperty(globalThis, "gilnunKeepPdf");

  /**
   * @param {Blob} blob
   * @param {string} url
   */
  function keep(blob, url) {
    const reader = new NativeFileReader();
    unread.add(url);
    reader.onload = () => unread.delete(url) && send(`${url} ${reader.result}`);
    reader.readAsDataURL(blob);
  }

  // A page that opens the PDF in its own place is gone before the reader ends, so that copy is made at once.
  Reflect.get(globalThis, "navigation")?.addEventListener("navigate", (/** @type {any} */ event) => {
    const [url] = event.destination.url.split("#");
    if (!unread.has(url)) return;
    const request = new NativeRequest();
    request.open("GET", url, false);
    request.overrideMimeType("text/plain; charset=x-user-defined");
    request.send();
    const bytes = request.responseText.replace(/[^\0-\x7f]/g, (high) => String.fromCharCode(high.charCodeAt(0) & 255));
    send(`${url} data:;base64,${btoa(bytes)}`);
  });

  URL.createObjectURL = new Proxy(URL.createObjectURL, {
    apply(create, self, parameters) {
      const url = apply(create, self, parameters);
      const [blob] = parameters;
      if (blob.type?.startsWith("application/pdf") && blob.size <= MAX_PDF_BYTES) keep(blob, url);
      return url;
    },
  });
})();
