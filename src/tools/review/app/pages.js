// The small views: signing in, the queue, the training round and the report.

import { navigate, queryParam, reloadView, withQuery } from "./address.js";
import { callApi, refreshSession, session } from "./api.js";
import { labelChip, truthChip } from "./chips.js";
import { h, kbd } from "./dom.js";
import { t } from "./language.js";
import { showError } from "./overlays.js";

/** @import {Child} from "./dom.js" */
/** @import {EpisodeList, Label, Truth, View} from "./types.js" */
/** @typedef {{id: string, instruction: string, truth: Truth, first: Label}} TrainingResult */

/**
 * @param {string} title
 * @param {...Child} content
 * @returns {View}
 */
export function messageView(title, ...content) {
  return { title, element: h("section", "card", h("h1", {}, title), ...content) };
}

/** @returns {View} */
export function signInView() {
  if (session.needs_token) return messageView(t("sign_in"), h("p", {}, t("needs_link")));
  const nameInput = h("input", {
    id: "name",
    required: true,
    maxlength: 40,
    autocomplete: "off",
    value: localStorage.name,
  });
  const leadCheckbox = h("input", { id: "lead", type: "checkbox" });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    localStorage.name = nameInput.value;
    const request = { name: nameInput.value, lead: leadCheckbox.checked };
    callApi("session", request).then(refreshSession).then(reloadView, showError);
  };
  const form = h(
    "form",
    { onsubmit },
    h("label", { for: "name" }, t("your_name")),
    nameInput,
    session.is_blind && h("p", "faint", t("blind_about")),
    h("label", "check", leadCheckbox, h("span", {}, t("as_lead"))),
    h("button", "primary", t("begin")),
  );
  return { ...messageView(t("sign_in"), form), onShow: () => nameInput.select() };
}

/**
 * Opens this person's next episode, and returns whether there was one.
 * @param {"queue" | "training"} queue
 * @param {{skip?: string, replace?: boolean}} options
 */
export async function openNextInQueue(queue, { skip, replace } = {}) {
  const { id, left } = await callApi("queue", { training: queue === "training", skip });
  if (id) navigate(`/episodes/${id}?from=${queue}`, { replace, state: { left } });
  return !!id;
}

/** The returned view is shown only if the queue is empty. */
export async function queueView() {
  await openNextInQueue("queue", { replace: true });
  const links = [
    h("a", { href: "/?show=mine" }, t("show.mine")),
    h("a", { href: "/?show=disputed" }, t("tab.disputes")),
  ];
  return messageView(t("queue_done"), h("p", {}, t("queue_done_about")), h("p", "links", links));
}

/** @returns {Promise<View>} */
export async function trainingView() {
  if (!session.has_training) {
    return messageView(t("tab.training"), h("p", {}, t("no_training")), h("pre", {}, "gilnun review RUN --training"));
  }
  /** @type {EpisodeList} */
  const { rows } = await callApi("episodes?show=training");
  /** @type {TrainingResult[]} */
  const results = [];
  for (const { id, instruction, known } of rows) {
    if (known?.truth && known.first) results.push({ id, instruction, truth: known.truth, first: known.first });
  }
  const left = rows.length - results.length;
  const openNext = () => openNextInQueue("training").catch(showError);
  const view = messageView(
    t("tab.training"),
    h("p", {}, t("training_about")),
    results.length > 0 && trainingScore(results),
    left > 0 && h("button", { class: "primary", onclick: openNext }, t("training_next", left), kbd("Enter")),
    results.length > 0 && trainingTable(results),
  );
  view.element.classList.add("broad");
  return { ...view, shortcuts: { Enter: openNext } };
}

/** @param {TrainingResult[]} results */
function trainingScore(results) {
  const rightOutcomes = results.filter(({ truth, first }) => (first.outcome === "success") === !truth.mode);
  const flawed = results.filter(({ truth }) => truth.mode);
  const rightModes = flawed.filter(({ truth, first }) => first.primary === truth.mode);
  const score = t("training_score", rightOutcomes.length, results.length, rightModes.length, flawed.length);
  return h("p", { id: "score" }, score);
}

/** @param {TrainingResult[]} results */
function trainingTable(results) {
  const headers = ["task", "your_first", "truth"].map((name) => h("th", {}, t(name)));
  const rows = results.map(({ id, instruction, truth, first }) => {
    const link = h("a", { href: `/episodes/${id}?from=training` }, instruction);
    return h("tr", {}, h("td", "wide", link), h("td", {}, labelChip(first)), h("td", {}, truthChip(truth)));
  });
  return h("table", {}, h("tr", {}, headers), rows);
}

/** @returns {View} */
export function reportView() {
  const title = t("tab.report");
  if (!session.viewer?.sees_all) return messageView(title, h("p", {}, t("report_withheld")));
  const links = [null, ...session.runs].map((run) => {
    const isCurrent = run === queryParam("run");
    return h("a", { href: withQuery("/report", { run }), "aria-current": isCurrent && "page" }, run ?? t("all_runs"));
  });
  const frame = h("iframe", { src: withQuery("/api/report"), title });
  return { title, element: h("section", "report", session.runs.length > 1 && h("nav", {}, links), frame) };
}
