// What others made of an episode: people's labels, programs' verdicts, and for a training episode the truth.

import { labelChip, meaningOf, modeName, stepLink, truthChip, verdictChip } from "./chips.js";
import { h, kbd } from "./dom.js";
import { session } from "./server.js";
import { language, t } from "./words.js";

/** @import {Label, Opened, Verdict} from "./shapes.js" */
/** @typedef {(step: number) => void} Show */

/**
 * @param {string} text a judge's, in which each mention of a step leads there
 * @param {Show} show
 */
function linked(text, show) {
  return text.split(/(\b(?:step|screen) \d+\b)/i).map((piece, index) => (index % 2 ? h("button", { class: "link", onclick: () => show(Number(piece.split(" ")[1])) }, piece) : piece));
}

/**
 * @param {Label} label
 * @param {Show} show
 */
function labelEntry(label, show) {
  const { annotator, adjudicates, blind, made, secondary, step, note } = label;
  const about = [new Date(made).toLocaleString(language, { dateStyle: "short", timeStyle: "short" }), !blind && !adjudicates && t("not_blind")];
  return h(
    "li",
    {},
    h("div", "line", h("b", {}, annotator), adjudicates && h("span", "chip", t("adjudication")), labelChip(label), secondary.map((code) => h("span", { title: modeName(code) }, `+${code}`)), step !== null && stepLink(step, show)),
    note && h("p", "note", note),
    h("small", {}, about.filter(Boolean).join(" · ")),
  );
}

/**
 * @param {Opened} opened
 * @param {Show} show
 */
export function peoplePanel({ row, history }, show) {
  if (!history?.length || row.is_training) return null;
  const isCurrent = (/** @type {Label} */ label) => history.findLast((other) => other.adjudicates === label.adjudicates && (label.adjudicates || other.annotator === label.annotator)) === label;
  const earlier = history.filter((label) => !isCurrent(label));
  return h(
    "section",
    { id: "people" },
    h("h2", {}, t("people_column"), row.known?.disputed && h("span", "chip disputed", t("show.disputed"))),
    h("ul", "entries", history.filter(isCurrent).map((label) => labelEntry(label, show))),
    earlier.length > 0 && h("details", {}, h("summary", {}, t("earlier_labels", earlier.length)), h("ul", "entries", earlier.map((label) => labelEntry(label, show)))),
  );
}

/**
 * @param {Verdict} verdict
 * @param {boolean} counts
 * @param {Show} show
 */
function verdictEntry({ judge, success, site_fault, reasons, findings = [], failure }, counts, show) {
  const ruling = site_fault ? "lost" : success === null ? "unjudged" : success ? "pass" : "fail";
  const found = findings.map(({ subject, step, ruling, reason }) => h("li", {}, step !== null && stepLink(step, show), " ", h("b", {}, `${subject}: ${ruling}`), h("p", {}, linked(reason, show))));
  const modes = failure && [h("span", "chip fail", `${failure.primary} ${modeName(failure.primary)}`), ...failure.secondary.map((code) => `+${code}`), stepLink(failure.step, show), `${failure.confidence}%`];
  return h(
    "li",
    {},
    h("div", "line", h("b", {}, judge === "check" || judge === "match" ? t(`judge.${judge}`) : judge), modes ?? verdictChip(ruling)),
    h("small", {}, [judge.includes(":") && t("model_labelled"), counts && t("counts")].filter(Boolean).join(" · ")),
    reasons.map((reason) => h("p", {}, linked(reason, show))),
    failure?.quote && h("blockquote", {}, failure.quote),
    found.length > 0 && h("details", { open: found.length <= 6 }, h("summary", {}, t("findings", found.length)), h("ul", "entries", found)),
  );
}

/**
 * @param {Opened} opened
 * @param {Show} show
 */
export function verdictPanel({ row, episode: { known } }, show) {
  if (row.is_training) return null;
  const entries = known?.verdicts.map((verdict) => verdictEntry(verdict, verdict.judge === row.known?.judge && (verdict.fingerprint ?? null) === row.known.fingerprint, show));
  const content = entries?.length ? h("ul", "entries", entries) : h("p", "faint", t(known ? "no_verdicts" : "withheld_about"));
  return h("section", { id: "verdicts" }, h("h2", {}, t("verdict_column")), content);
}

/**
 * @param {Opened} opened
 * @param {Show} show
 */
export function replayPanel({ row, episode }, show) {
  const replay = episode.known?.replay;
  const found = replay?.divergences.slice(0, 8).map(({ step, detail }) => h("li", {}, stepLink(step, show), " ", detail));
  const picture = replay?.picture && h("a", { href: `/api/episodes/${row.id}/difference`, target: "_blank" }, t("difference"));
  return replay && h("section", {}, h("h2", {}, t("replay"), picture), h("p", {}, t("faithful", replay.faithful, replay.steps)), h("ul", "entries", found));
}

/**
 * @param {Opened} opened
 * @param {() => void} next
 */
export function truthPanel({ row: { known }, episode }, next) {
  const [truth, first] = [known?.truth, known?.first];
  if (!truth || !first) return null;
  const grade = (first.outcome === "success") === !!truth.mode ? "wrong" : first.primary === truth.mode ? "right" : "partly";
  return h(
    "section",
    { id: "truth", class: grade },
    h("h2", {}, t(`grade.${grade}`)),
    h("p", "line", t("your_first"), labelChip(first), t("truth"), truthChip(truth)),
    h("p", {}, t("scripted", language === "ko" ? truth.about_korean : truth.about)),
    session.modes
      .filter(({ code }) => code === truth.mode || code === first.primary)
      .map((mode) => h("div", {}, h("b", {}, `${mode.code} ${modeName(mode.code)}`), h("p", "faint", meaningOf(mode, episode)))),
    h("button", { class: "primary", onclick: next }, t("next"), kbd("Enter")),
  );
}
