// Sets a recorded page's clock to the recorded time, from which it runs on. Live pages keep the real clock. This file
// also runs in workers.

import { apply, wrap } from "./natives.js";

const { now: realNow, parse: parseDate } = Date;

/** @type {number | null} milliseconds from the real time to the page's */
let shift = null;

export function pageNow() {
  return realNow() + (shift ?? 0);
}

function shiftDate() {
  const { construct } = Reflect;
  const RealDate = Date;
  RealDate.now = wrap(realNow, { apply: pageNow });
  const ShiftedDate = wrap(RealDate, {
    apply: () => String(new RealDate(pageNow())),
    construct: (target, args, kind) => construct(target, args.length ? args : [pageNow()], kind),
  });
  RealDate.prototype.constructor = ShiftedDate;
  globalThis.Date = ShiftedDate;
}

/** The browser keeps cookies by the real date, on which "do not show this again today" would be long past. */
function shiftCookies() {
  const cookieProperty = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  if (!cookieProperty?.set) return;
  const set = wrap(cookieProperty.set, {
    apply(target, self, [cookie]) {
      const hasMaxAge = /;\s*max-age=/i.test(cookie);
      const expires = hasMaxAge ? NaN : parseDate(/;\s*expires=([^;]*)/i.exec(cookie)?.[1] ?? "");
      if (isNaN(expires)) return apply(target, self, [cookie]);
      const maxAge = Math.floor((expires - pageNow()) / 1000);
      return apply(target, self, [`${cookie}; max-age=${maxAge}`]);
    },
  });
  Object.defineProperty(Document.prototype, "cookie", { ...cookieProperty, set });
}

/**
 * The clock never goes back.
 * @param {number | null} newShift
 */
export function setShift(newShift) {
  if (typeof newShift !== "number") return;
  if (shift === null) {
    shiftDate();
    if ("Document" in globalThis) shiftCookies();
  }
  if (shift === null || newShift > shift) shift = newShift;
}

/**
 * Runs the work with the clock at this date. The clock stays there afterwards, unless that would put it back.
 * @param {number} date
 * @param {() => void} work
 */
export function runAtDate(date, work) {
  const earlierShift = shift;
  if (shift !== null) shift = date - realNow();
  try {
    work();
  } finally {
    setShift(earlierShift);
  }
}
