// The panels beside an episode: people's labels, verdicts, a replay's differences, and the result of training.

import { session } from "./api.js";
import {
  disputedChip,
  labelChip,
  modeDefinition,
  modeName,
  modeTitle,
  stepLink,
  truthChip,
  verdictChip,
} from "./chips.js";
import { h, joinWithDots, kbd, linkButton } from "./dom.js";
import { language, t } from "./language.js";

/** @import {EpisodePage, Label, ShowStep, Truth, Verdict} from "./types.js" */

/** A longer list of findings starts collapsed. */
const MAX_EXPANDED_FINDINGS = 6;
const MAX_DIVERGENCES = 8;

/**
 * @param {EpisodePage} page
 * @param {ShowStep} showStep
 */
export function peoplePanel({ row, history }, showStep) {
  if (!history?.length || row.is_training) return null;
  const current = history.filter((label) => isLatest(label, history));
  const earlier = history.filter((label) => !isLatest(label, history));
  /** @param {Label[]} labels */
  const list = (labels) =>
    h(
      "ul",
      "entries",
      labels.map((label) => labelItem(label, showStep)),
    );
  return h(
    "section",
    { id: "people" },
    h("h2", {}, t("people_column"), row.known?.disputed && disputedChip()),
    list(current),
    earlier.length > 0 && h("details", {}, h("summary", {}, t("earlier_labels", earlier.length)), list(earlier)),
  );
}

/**
 * Returns whether this is the latest adjudication, or its annotator's latest label.
 * @param {Label} label
 * @param {Label[]} history
 */
function isLatest(label, history) {
  const sameKind = history.filter((other) => other.adjudicates === label.adjudicates);
  return label === sameKind.findLast((other) => label.adjudicates || other.annotator === label.annotator);
}

/**
 * @param {Label} label
 * @param {ShowStep} showStep
 */
function labelItem(label, showStep) {
  const { annotator, adjudicates, blind, made, secondary, step, note } = label;
  const time = new Date(made).toLocaleString(language, { dateStyle: "short", timeStyle: "short" });
  const summary = h(
    "div",
    "line",
    h("b", {}, annotator),
    adjudicates && h("span", "chip", t("adjudication")),
    labelChip(label),
    secondary.map((code) => h("span", { title: modeName(code) }, `+${code}`)),
    step !== null && stepLink(step, showStep),
  );
  const facts = joinWithDots([time, !blind && !adjudicates && t("not_blind")]);
  return h("li", {}, summary, note && h("p", "note", note), h("small", {}, facts));
}

/**
 * @param {EpisodePage} page
 * @param {ShowStep} showStep
 */
export function verdictPanel({ row, episode: { known } }, showStep) {
  if (row.is_training) return null;
  const items = known?.verdicts.map((verdict) => {
    const isCounted = verdict.judge === row.known?.judge && (verdict.fingerprint ?? null) === row.known.fingerprint;
    return verdictItem(verdict, isCounted, showStep);
  });
  const content = items?.length
    ? h("ul", "entries", items)
    : h("p", "faint", t(known ? "no_verdicts" : "withheld_about"));
  return h("section", { id: "verdicts" }, h("h2", {}, t("verdict_column")), content);
}

/**
 * @param {Verdict} verdict
 * @param {boolean} isCounted Whether the report uses this verdict.
 * @param {ShowStep} showStep
 */
function verdictItem({ judge, ruling, reasons, findings = [], failure }, isCounted, showStep) {
  const judgeName = judge === "check" || judge === "match" ? t(`judge.${judge}`) : judge;
  const failureModes = failure && [
    h("span", "chip fail", modeTitle(failure.primary)),
    ...failure.secondary.map((code) => `+${code}`),
    stepLink(failure.step, showStep),
    `${failure.confidence}%`,
  ];
  return h(
    "li",
    {},
    h("div", "line", h("b", {}, judgeName), failureModes ?? verdictChip(ruling)),
    h("small", {}, joinWithDots([judge.includes(":") && t("model_labelled"), isCounted && t("counts")])),
    reasons.map((reason) => h("p", {}, withStepLinks(reason, showStep))),
    failure?.quote && h("blockquote", {}, failure.quote),
    findings.length > 0 && findingList(findings, showStep),
  );
}

/**
 * @param {NonNullable<Verdict["findings"]>} findings
 * @param {ShowStep} showStep
 */
function findingList(findings, showStep) {
  const items = findings.map(({ subject, step, ruling, reason }) => {
    const link = step !== null && stepLink(step, showStep);
    return h("li", {}, link, " ", h("b", {}, `${subject}: ${ruling}`), h("p", {}, withStepLinks(reason, showStep)));
  });
  const open = items.length <= MAX_EXPANDED_FINDINGS;
  return h("details", { open }, h("summary", {}, t("findings", items.length)), h("ul", "entries", items));
}

/**
 * Turns each mention of a step in a judge's text into a link to that step.
 * @param {string} text
 * @param {ShowStep} showStep
 */
function withStepLinks(text, showStep) {
  // `split` puts the captured mentions at the odd indexes.
  return text.split(/(\b(?:step|screen) \d+\b)/i).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const step = Number(piece.split(" ")[1]);
    return linkButton(() => showStep(step), piece);
  });
}

/**
 * @param {EpisodePage} page
 * @param {ShowStep} showStep
 */
export function replayPanel({ row, episode }, showStep) {
  const replay = episode.known?.replay;
  if (!replay) return null;
  const divergences = replay.divergences
    .slice(0, MAX_DIVERGENCES)
    .map(({ step, detail }) => h("li", {}, stepLink(step, showStep), " ", detail));
  const pictureLink =
    replay.picture && h("a", { href: `/api/episodes/${row.id}/difference`, target: "_blank" }, t("difference"));
  return h(
    "section",
    {},
    h("h2", {}, t("replay"), pictureLink),
    h("p", {}, t("faithful", replay.faithful, replay.steps)),
    replay.not_compared > 0 && h("p", {}, t("not_compared", replay.not_compared)),
    h("ul", "entries", divergences),
  );
}

/**
 * Compares the viewer's first label on a training episode with the true result.
 * @param {EpisodePage} page
 * @param {() => void} openNext
 */
export function truthPanel({ row: { known }, episode }, openNext) {
  if (!known?.truth || !known.first) return null;
  const { truth, first } = known;
  const grade = gradeLabel(first, truth);
  const definitions = session.modes
    .filter(({ code }) => code === truth.mode || code === first.primary)
    .map((mode) => h("div", {}, h("b", {}, modeTitle(mode.code)), h("p", "faint", modeDefinition(mode, episode))));
  return h(
    "section",
    { id: "truth", class: grade },
    h("h2", {}, t(`grade.${grade}`)),
    h("p", "line", t("your_first"), labelChip(first), t("truth"), truthChip(truth)),
    h("p", {}, t("scripted", language === "ko" ? truth.about_korean : truth.about)),
    definitions,
    h("button", { class: "primary", onclick: openNext }, t("next"), kbd("Enter")),
  );
}

/**
 * @param {Label} label
 * @param {Truth} truth
 */
function gradeLabel(label, truth) {
  const isSound = !truth.mode;
  if ((label.outcome === "success") !== isSound) return "wrong";
  return label.primary === truth.mode ? "right" : "partly";
}
