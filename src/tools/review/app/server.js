// Requests to the server, and who it takes us for.

import { t } from "./words.js";

/** @import {Session} from "./shapes.js" */

const ANSWER_WITHIN_MS = 20_000;

/** @type {Session} */
export const session = { viewer: null, needs_token: false, is_blind: true, has_training: false, runs: [], modes: [] };

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>} it throws an error whose message is for the user
 */
export async function ask(path, body, method = body ? "POST" : "GET") {
  const sent = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`/api/${path}`, { method, signal: AbortSignal.timeout(ANSWER_WITHIN_MS), ...sent }).catch(() => {
    throw new Error(t("no_server"));
  });
  if (reply.ok) return reply.json();
  const isOurs = reply.headers.get("content-type") === "application/json";
  throw new Error(isOurs ? (await reply.json()).error : await reply.text());
}

export async function renewSession() {
  Object.assign(session, await ask("session"));
}
