// Describes one step as text: the agent's thought, its actions and their results, and the exact prompt and reply.

import { queryParam, updateQuery } from "./address.js";
import { callApi } from "./api.js";
import { h, joinWithDots, kbd, setChildren } from "./dom.js";
import { t } from "./language.js";

/** @import {Child} from "./dom.js" */
/** @import {ActionRecord, Episode, ModelCall, Notice, Step, Usage} from "./types.js" */

/** Any other notice is shown in the words that the agent got. */
const TRANSLATED_NOTICES = ["navigated", "reloaded", "tab_closed", "chose", "search_charged"];

/** @param {ActionRecord} record */
export function actionLine({ action, hit, error }) {
  const files = action.file && [action.file].flat().join(", ");
  const argument = action.text ?? action.option ?? files ?? action.keys ?? action.url ?? action.query ?? action.tab;
  const parts = [
    h("b", {}, t(`action.${action.action}`), action.direction && ` ${t(`direction.${action.direction}`)}`),
    action.seconds !== undefined && t("seconds", action.seconds),
    hit && h("span", "hit", hit.label || hit.role),
    (argument || argument === 0) && h("q", {}, argument, action.enter && "\u00a0⏎"),
    error && h("span", "chip fail", t("failed")),
  ];
  const withSpaces = parts.filter(Boolean).map((part, index) => [index > 0 && " ", part]);
  return h("span", "action", withSpaces);
}

/** @param {Notice} notice */
export function noticeLine(notice) {
  if (notice.kind === "dialog") {
    const introduction = t(notice.accepted ? "dialog_accepted" : "dialog_dismissed");
    return h("span", "dialog", introduction, " ", h("q", {}, notice.message));
  }
  const isTranslated = TRANSLATED_NOTICES.includes(notice.kind);
  return h("span", {}, isTranslated ? t(`notice.${notice.kind}`, notice.url ?? notice.option ?? "") : notice.told);
}

/** @param {number} milliseconds */
export const formatSeconds = (milliseconds) => t("seconds", (milliseconds / 1000).toFixed(1));

/** @param {Usage | null} usage */
export function formatUsage(usage) {
  if (!usage?.input_tokens) return null;
  const cost = usage.cost === null ? "" : ` ($${usage.cost.toFixed(4)})`;
  return t("tokens", usage.input_tokens.toLocaleString(), usage.output_tokens.toLocaleString()) + cost;
}

/**
 * @param {Step} step
 * @param {string} path The step's path in the API.
 * @param {Episode} episode
 * @param {number} index
 */
export function stepDetails(step, path, episode, index) {
  const { screen, thought, unreadable, actions, searches_left, timings, usage } = step;
  const costs = [
    searches_left !== null && t("searches_left", searches_left, episode.search_budget),
    timings.agent_ms > 0 && `${t("model_time")} ${formatSeconds(timings.agent_ms)}`,
    timings.act_ms > 0 && `${t("page_time")} ${formatSeconds(timings.act_ms + timings.observe_ms)}`,
    formatUsage(usage),
  ];
  const notices = screen.notices.map((notice) => h("p", {}, noticeLine(notice)));
  const actionLines = actions.map((record) => h("p", {}, actionLine(record)));
  return [
    section(t("page_error"), screen.trouble && h("p", "error", screen.trouble)),
    section(t("before_step"), notices),
    section(t("thought"), thought && h("p", "thought", thought)),
    section(t("unreadable"), unreadable && h("p", "error", unreadable)),
    section(t("action"), actionLines),
    ...actions.flatMap((record, number) => resultSections(record, episode.gold, `${path}/actions/${number}`)),
    h("p", "faint", joinWithDots(costs)),
    index < episode.steps.length && promptDetails(path),
  ];
}

/**
 * Returns null if there is no content.
 * @param {string} title
 * @param {...Child} content
 */
function section(title, ...content) {
  return content.flat(2).some(Boolean) ? h("section", {}, h("h3", {}, title), ...content) : null;
}

/**
 * @param {ActionRecord} record
 * @param {string | null} gold
 * @param {string} path the action's own route
 */
function resultSections({ error, notices, read, results }, gold, path) {
  const picture = read?.picture && h("img", { src: `/api/${path}/picture`, alt: "" });
  const lines = notices.map((notice) => h("li", {}, noticeLine(notice)));
  if (error) lines.unshift(h("li", "error", error));
  const searchResults = results?.map(({ title, url, snippet }) =>
    h("li", {}, h("b", {}, highlightGold(title, gold)), h("small", {}, url), h("p", {}, highlightGold(snippet, gold))),
  );
  return [
    section(t("result"), lines.length > 0 && h("ul", {}, lines)),
    searchResults && section(t("search_results", searchResults.length), h("ol", "results", searchResults)),
    read && section(t("text_read", read.page, read.pages), h("pre", {}, highlightGold(read.text, gold)), picture),
  ];
}

/**
 * Highlights each occurrence of the gold answer. Text in parentheses at the answer's end is ignored.
 * @param {string} text
 * @param {string | null} gold
 */
function highlightGold(text, gold) {
  const answer = gold?.replace(/\s*\(.*\)$/, "");
  if (!answer) return text;
  return text.split(answer).flatMap((piece, index) => [index > 0 && h("mark", {}, answer), piece]);
}

/**
 * The prompt is fetched only when it is opened. It then stays open from one step to the next.
 * @param {string} path
 */
function promptDetails(path) {
  const body = h("div");
  const summary = h("summary", {}, t("prompt"), " ", kbd("P"));
  const details = h("details", { class: "prompt", open: !!queryParam("prompt") }, summary, body);
  details.addEventListener("toggle", async () => {
    if (details.isConnected) updateQuery({ prompt: details.open ? 1 : null });
    if (!details.open) return;
    try {
      setChildren(body, transcript(await callApi(path), path));
    } catch (error) {
      setChildren(body, h("p", "error", /** @type {Error} */ (error).message));
    }
  });
  return details;
}

/**
 * @param {ModelCall} call
 * @param {string} path
 */
function transcript({ request, reply }, path) {
  let imageCount = 0;
  /** @param {unknown} value */
  const asJson = (value) => h("pre", {}, JSON.stringify(value, null, 2));
  /** @param {{text?: string, image?: object}} part */
  const partElement = (part) => {
    if (part.image) return h("img", { src: `/api/${path}/images/${imageCount++}`, alt: "" });
    return part.text === undefined ? asJson(part) : h("pre", {}, part.text);
  };
  const messages = request?.messages.map(({ role, parts }) => section(role, parts.map(partElement)));
  return [
    ...(messages ?? [h("p", "faint", t("no_prompt"))]),
    request?.tools && section("tools", asJson(request.tools)),
    reply && section(t("reply"), reply.text && h("pre", {}, reply.text), reply.calls.map(asJson)),
    reply?.raw && section(t("raw_reply"), asJson(reply.raw)),
  ];
}
