// The small views: signing in, the queue's door, the training round and the report.

import { address, field, go } from "./address.js";
import { labelChip, truthChip } from "./chips.js";
import { h, kbd } from "./dom.js";
import { warn } from "./overlays.js";
import { ask, renewSession, session } from "./server.js";
import { t } from "./words.js";

/** @import {Child} from "./dom.js" */
/** @import {List, View} from "./shapes.js" */

/**
 * @param {string} title
 * @param {...Child} more
 * @returns {View}
 */
export function message(title, ...more) {
  return { title, element: h("section", "card", h("h1", {}, title), ...more) };
}

/** @returns {View} */
export function signInView() {
  if (session.needs_token) return message(t("sign_in"), h("p", {}, t("needs_link")));
  const name = h("input", { id: "name", required: true, maxlength: 40, autocomplete: "off", value: localStorage.name });
  const lead = h("input", { id: "lead", type: "checkbox" });
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    localStorage.name = name.value;
    const stay = () => go(location.href, { replace: true });
    await ask("session", { name: name.value, lead: lead.checked }).then(renewSession).then(stay, (error) => warn(error.message));
  };
  const form = h(
    "form",
    { onsubmit },
    h("label", { for: "name" }, t("your_name")),
    name,
    session.is_blind && h("p", "faint", t("blind_about")),
    h("label", "check", lead, h("span", {}, t("as_lead"))),
    h("button", "primary", t("begin")),
  );
  return { ...message(t("sign_in"), form), shown: () => name.select() };
}

/**
 * Opens the next episode that the queue has for this person.
 * @param {"queue" | "training"} from
 * @param {{skip?: string, replace?: boolean}} manner
 * @returns {Promise<boolean>} whether there was one
 */
export async function takeTurn(from, { skip, replace } = {}) {
  const { id, left } = await ask("queue", { training: from === "training", skip });
  if (id) go(`/episodes/${id}?from=${from}`, { replace, state: { left } });
  return !!id;
}

export async function queueView() {
  await takeTurn("queue", { replace: true });
  const links = [["/?show=mine", "show.mine"], ["/?show=disputed", "tab.disputes"]];
  return message(t("queue_done"), h("p", {}, t("queue_done_about")), h("p", "links", links.map(([href, name]) => h("a", { href }, t(name)))));
}

/** @returns {Promise<View>} */
export async function trainingView() {
  if (!session.has_training) return message(t("tab.training"), h("p", {}, t("no_training")), h("pre", {}, "gilnun review RUN --training"));
  /** @type {List} */
  const { rows } = await ask("episodes?show=training");
  const done = rows.flatMap(({ id, instruction, known }) => (known?.truth && known.first ? [{ id, instruction, truth: known.truth, first: known.first }] : []));
  const flawed = done.filter(({ truth }) => truth.mode);
  const right = done.filter(({ truth, first }) => (first.outcome === "success") === !truth.mode).length;
  const begin = () => void takeTurn("training").catch((error) => warn(error.message));
  const table = h(
    "table",
    {},
    h("tr", {}, ["task", "your_first", "truth"].map((name) => h("th", {}, t(name)))),
    done.map(({ id, instruction, truth, first }) =>
      h("tr", {}, h("td", "wide", h("a", { href: `/episodes/${id}?from=training` }, instruction)), h("td", {}, labelChip(first)), h("td", {}, truthChip(truth))),
    ),
  );
  const view = message(
    t("tab.training"),
    h("p", {}, t("training_about")),
    done.length > 0 && h("p", { id: "score" }, t("training_score", right, done.length, flawed.filter(({ truth, first }) => first.primary === truth.mode).length, flawed.length)),
    done.length < rows.length && h("button", { class: "primary", onclick: begin }, t("training_next", rows.length - done.length), kbd("Enter")),
    done.length > 0 && table,
  );
  view.element.classList.add("broad");
  return { ...view, keys: { Enter: begin } };
}

/** @returns {View} */
export function reportView() {
  if (!session.viewer?.sees_all) return message(t("tab.report"), h("p", {}, t("report_withheld")));
  const links = [null, ...session.runs].map((run) => h("a", { href: address("/report", { run }), "aria-current": run === field("run") && "page" }, run ?? t("all_runs")));
  const page = h("iframe", { src: address("/api/report"), title: t("tab.report") });
  return { title: t("tab.report"), element: h("section", "report", session.runs.length > 1 && h("nav", {}, links), page) };
}
