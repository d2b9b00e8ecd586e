// Sets a recorded page's clock to the recorded time, from which it runs on. Live pages keep the real clock.

import { listen, wrap } from "./natives.js";

/** @type {number | null} milliseconds from the real time to the page's */
let shift = null;

function shiftClock() {
  const { apply: call, construct } = Reflect;
  const RealDate = Date;
  const { now: realNow, parse } = RealDate;
  const pageNow = () => realNow() + (shift ?? 0);
  RealDate.now = wrap(realNow, { apply: pageNow });
  const ShiftedDate = wrap(RealDate, {
    apply: () => String(new RealDate(pageNow())),
    construct: (target, args, kind) => construct(target, args.length ? args : [pageNow()], kind),
  });
  RealDate.prototype.constructor = ShiftedDate;
  window.Date = ShiftedDate;

  // The browser keeps cookies by the real date, on which "do not show this again today" would be long past.
  const cookieProperty = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  if (!cookieProperty?.set) return;
  const set = wrap(cookieProperty.set, {
    apply(target, self, [cookie]) {
      const hasMaxAge = /;\s*max-age=/i.test(cookie);
      const expires = hasMaxAge ? NaN : parse(/;\s*expires=([^;]*)/i.exec(cookie)?.[1] ?? "");
      if (isNaN(expires)) return call(target, self, [cookie]);
      const maxAge = Math.floor((expires - pageNow()) / 1000);
      return call(target, self, [`${cookie}; max-age=${maxAge}`]);
    },
  });
  Object.defineProperty(Document.prototype, "cookie", { ...cookieProperty, set });
}

/** @param {number | null} newShift */
function setShift(newShift) {
  if (typeof newShift !== "number") return;
  if (shift === null) shiftClock();
  shift = newShift;
}

addEventListener("gilnun:settings", (event) => setShift(/** @type {CustomEvent} */ (event).detail.shift));
listen("gilnun:new-action", (event) => setShift(/** @type {CustomEvent} */ (event).detail));
