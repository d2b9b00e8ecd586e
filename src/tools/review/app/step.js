// One step in words: the thought, what was done, what came of it, and the exact prompt and reply.

import { field, note } from "./address.js";
import { fill, h, kbd } from "./dom.js";
import { ask } from "./server.js";
import { t } from "./words.js";

/** @import {Child} from "./dom.js" */
/** @import {Deed, Episode, Exchange, Notice, Step, Usage} from "./shapes.js" */

/** @param {Deed} deed */
export function deedLine({ action, hit, error }) {
  const given = action.text ?? action.option ?? action.keys ?? action.url ?? action.query ?? action.tab;
  const parts = [
    h("b", {}, t(`action.${action.action}`), action.direction && ` ${t(`direction.${action.direction}`)}`),
    action.seconds !== undefined && t("seconds", action.seconds),
    hit && h("span", "hit", hit.label || hit.role),
    (given || given === 0) && h("q", {}, given, action.enter && "\u00a0⏎"),
    error && h("span", "chip fail", t("failed")),
  ];
  return h("span", "deed", parts.filter(Boolean).map((part, index) => [index > 0 && " ", part]));
}

/** @param {Notice} notice */
export function noticeLine(notice) {
  if (notice.kind === "dialog") return h("span", "dialog", t(notice.accepted ? "dialog_accepted" : "dialog_dismissed"), " ", h("q", {}, notice.message));
  const isWorded = ["navigated", "reloaded", "tab_closed", "chose", "search_charged"].includes(notice.kind);
  return h("span", {}, isWorded ? t(`notice.${notice.kind}`, notice.url ?? notice.option ?? "") : notice.told);
}

/** @param {number} milliseconds */
export const seconds = (milliseconds) => t("seconds", (milliseconds / 1000).toFixed(1));

/** @param {Usage | null} usage */
export function tokens(usage) {
  if (!usage?.input_tokens) return false;
  const cost = usage.cost === null ? "" : ` ($${usage.cost.toFixed(4)})`;
  return t("tokens", usage.input_tokens.toLocaleString(), usage.output_tokens.toLocaleString()) + cost;
}

/**
 * @param {string} text
 * @param {string | null} gold is marked wherever it is
 */
function marked(text, gold) {
  const wanted = gold?.replace(/\s*\(.*\)$/, "");
  return wanted ? text.split(wanted).flatMap((piece, index) => [index > 0 && h("mark", {}, wanted), piece]) : text;
}

/**
 * @param {string} name
 * @param {...Child} content
 */
const section = (name, ...content) => content.flat(2).some(Boolean) && h("section", {}, h("h3", {}, name), ...content);

/**
 * @param {Deed} deed
 * @param {string | null} gold
 */
function outcome({ error, notices, read, results }, gold) {
  const lines = [error && h("li", "error", error), ...notices.map((notice) => h("li", {}, noticeLine(notice)))].filter(Boolean);
  const found = results?.map(({ title, url, snippet }) => h("li", {}, h("b", {}, marked(title, gold)), h("small", {}, url), h("p", {}, marked(snippet, gold))));
  return [
    section(t("result"), lines.length > 0 && h("ul", {}, lines)),
    found && section(t("search_results", found.length), h("ol", "results", found)),
    read && section(t("text_read", read.page, read.pages), h("pre", {}, marked(read.text, gold))),
  ];
}

/**
 * @param {Step} step
 * @param {string} path
 * @param {Episode} episode
 * @param {number} index
 */
export function stepDetails({ screen, thought, unreadable, deeds, searches_left, timings, usage }, path, { gold, search_budget, steps }, index) {
  const costs = [
    searches_left !== null && t("searches_left", searches_left, search_budget),
    timings.agent_ms > 0 && `${t("model_time")} ${seconds(timings.agent_ms)}`,
    timings.act_ms > 0 && `${t("page_time")} ${seconds(timings.act_ms + timings.observe_ms)}`,
    tokens(usage),
  ];
  return [
    section(t("page_trouble"), screen.trouble && h("p", "error", screen.trouble)),
    section(t("meanwhile"), screen.notices.map((notice) => h("p", {}, noticeLine(notice)))),
    section(t("thought"), thought && h("p", "thought", thought)),
    section(t("unreadable"), unreadable && h("p", "error", unreadable)),
    section(t("action"), deeds.map((deed) => h("p", {}, deedLine(deed)))),
    ...deeds.flatMap((deed) => outcome(deed, gold)),
    h("p", "faint", costs.filter(Boolean).join(" · ")),
    index < steps.length && prompt(path),
  ];
}

/** @param {string} path it is fetched only once it is opened, and stays open from step to step */
function prompt(path) {
  const body = h("div");
  const ontoggle = () => {
    if (element.isConnected) note({ prompt: element.open ? 1 : null });
    if (element.open) ask(path).then((exchange) => fill(body, transcript(exchange, path)), (error) => fill(body, h("p", "error", error.message)));
  };
  const element = h("details", { class: "prompt", open: !!field("prompt"), ontoggle }, h("summary", {}, t("prompt"), " ", kbd("P")), body);
  return element;
}

/**
 * @param {Exchange} exchange
 * @param {string} path
 */
function transcript({ request, reply }, path) {
  let images = 0;
  /** @param {unknown} value */
  const json = (value) => h("pre", {}, JSON.stringify(value, null, 2));
  const messages = request?.messages.map(({ role, parts }) =>
    section(role, parts.map((part) => (part.image ? h("img", { src: `/api/${path}/images/${images++}`, alt: "" }) : part.text === undefined ? json(part) : h("pre", {}, part.text)))),
  );
  return [
    ...(messages ?? [h("p", "faint", t("no_prompt"))]),
    request?.tools && section("tools", json(request.tools)),
    reply && section(t("reply"), reply.text && h("pre", {}, reply.text), reply.calls.map(json)),
    reply?.raw && section(t("raw_reply"), json(reply.raw)),
  ];
}
