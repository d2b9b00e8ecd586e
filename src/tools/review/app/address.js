// Reads and changes the page's address. The address holds the whole state of a view, so any view can be linked to.

/**
 * Returns the path with the current query string.
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} changes An empty value removes the parameter.
 */
export function withQuery(path, changes = {}) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value || value === 0) query.set(name, String(value));
    else query.delete(name);
  }
  return query.size ? `${path}?${query}` : path;
}

/** @param {string} name */
export const queryParam = (name) => new URLSearchParams(location.search).get(name);

/**
 * Changes the query string, without drawing the view again and without adding to the browser's history.
 * @param {Record<string, string | number | null>} changes
 */
export function updateQuery(changes) {
  history.replaceState(history.state, "", withQuery(location.pathname, changes));
}

/**
 * Opens the view at this address.
 * @param {string} address
 * @param {{replace?: boolean, state?: object}} options
 */
export function navigate(address, { replace = false, state = {} } = {}) {
  if (replace) history.replaceState(state, "", address);
  else history.pushState(state, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Draws the current view again, with new data from the server. */
export const reloadView = () => navigate(location.href, { replace: true });
