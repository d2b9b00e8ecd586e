// On recorded pages, sets the page's clock to the recorded time. It runs on from there. Live pages keep the real one.

/** @type {number | null} milliseconds from the real time to the page's */
let shift = null;

function shiftClock() {
  const [{ apply: call, construct }, RealDate] = [Reflect, Date];
  const { now: realNow, parse } = RealDate;
  const pageNow = () => realNow() + (shift ?? 0);
  RealDate.now = new Proxy(realNow, { apply: pageNow });
  window.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => String(new RealDate(pageNow())),
    construct: (target, args, kind) => construct(target, args.length ? args : [pageNow()], kind),
  });

  // The browser keeps cookies by the real date, on which "do not show this again today" would be long past.
  const jar = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  if (!jar?.set) return;
  const set = new Proxy(jar.set, {
    apply(target, self, [cookie]) {
      const expires = /;\s*max-age=/i.test(cookie) ? NaN : parse(/;\s*expires=([^;]*)/i.exec(cookie)?.[1] ?? "");
      return call(target, self, [isNaN(expires) ? cookie : `${cookie}; max-age=${Math.floor((expires - pageNow()) / 1000)}`]);
    },
  });
  Object.defineProperty(Document.prototype, "cookie", { ...jar, set });
}

/** @param {number | null} given */
function setShift(given) {
  if (typeof given !== "number") return;
  if (shift === null) shiftClock();
  shift = given;
}

addEventListener("gilnun:settings", (event) => setShift(/** @type {CustomEvent} */ (event).detail.shift));
addEventListener("gilnun:act", (event) => setShift(/** @type {CustomEvent} */ (event).detail));
