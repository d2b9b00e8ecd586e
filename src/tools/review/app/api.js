// Sends requests to the server, and remembers who is signed in.

import { t } from "./language.js";

/** @import {Session} from "./types.js" */

const TIMEOUT_MS = 20_000;

/** @type {Session} */
export const session = { viewer: null, needs_token: false, is_blind: true, has_training: false, runs: [], modes: [] };

/**
 * Returns the server's JSON. If the request fails, it throws an error with a message for the user.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function callApi(path, body, method = body ? "POST" : "GET") {
  const content = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const options = { method, signal: AbortSignal.timeout(TIMEOUT_MS), ...content };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error(t("no_server"));
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export async function refreshSession() {
  Object.assign(session, await callApi("session"));
}
