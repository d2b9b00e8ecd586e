// Moving between views. All that a view shows is in its address.

/**
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} changes to the current query. An empty value removes a field
 */
export function address(path, changes = {}) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value || value === 0) query.set(name, String(value));
    else query.delete(name);
  }
  return query.size ? `${path}?${query}` : path;
}

/** @param {string} name */
export const field = (name) => new URLSearchParams(location.search).get(name);

/**
 * Writes what the view shows now into its address, with no new entry in the history.
 * @param {Record<string, string | number | null>} changes
 */
export function note(changes) {
  history.replaceState(history.state, "", address(location.pathname, changes));
}

/**
 * @param {string} to
 * @param {{replace?: boolean, state?: object}} manner
 */
export function go(to, { replace = false, state = {} } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}
