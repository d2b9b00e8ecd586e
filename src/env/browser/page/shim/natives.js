// Saves the browser's own functions before a page can replace them, and reports to the harness.
//
// The files of this folder are the only script that stays in the page's own world. They share a scope, and leave no
// global behind. This one also runs in workers.

export const { apply } = Reflect;
const { Proxy } = globalThis;
const { setPrototypeOf } = Object;
/** @type {((payload: string) => void) | undefined} */
const reportBinding = Reflect.get(globalThis, "gilnunReport");
Reflect.deleteProperty(globalThis, "gilnunReport");

/**
 * Older libraries add their own `get` and `size` to `Map.prototype`, so this class has copies of the browser's.
 * @template K, V
 * @extends {globalThis.Map<K, V>}
 */
export class Map extends globalThis.Map {}
Object.defineProperties(Map.prototype, Object.getOwnPropertyDescriptors(globalThis.Map.prototype));

/**
 * @template {object} T
 * @param {T} native
 * @param {ProxyHandler<T>} traps they lose their prototype, since a page may add a `get` or a `has` to every object
 * @returns {T} a function that looks like the browser's own
 */
export function wrap(native, traps) {
  return new Proxy(native, setPrototypeOf(traps, null));
}

/**
 * Tells the harness something that a replay must repeat. It does nothing if the episode is not recorded.
 * @param {"tick" | "drawn"} kind
 * @param {string} name
 * @param {string | number} value
 */
export function report(kind, name, value) {
  reportBinding?.(`${kind} ${name} ${value}`);
}
