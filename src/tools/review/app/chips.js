// Small tags for verdicts, labels and failure modes. A verdict always looks different from a person's label.

import { session } from "./api.js";
import { h, joinWithDots, linkButton } from "./dom.js";
import { language, t } from "./language.js";

/** @import {Annotation, Episode, EpisodeRow, FailureMode, ShowStep, Truth} from "./types.js" */

/** @param {string} code */
export function modeName(code) {
  const mode = session.modes.find((mode) => mode.code === code);
  if (!mode) return "";
  return language === "ko" ? mode.korean : mode.english;
}

/** @param {string} code */
export const modeTitle = (code) => `${code} ${modeName(code)}`;

/**
 * In English, a mode has one definition for questions and another for site tasks.
 * @param {FailureMode} mode
 * @param {Episode} episode
 */
export function modeDefinition(mode, episode) {
  if (language === "ko") return mode.korean_meaning;
  return episode.gold ? mode.question : mode.site;
}

/**
 * @param {Pick<Annotation, "outcome" | "primary">} annotation
 * @param {string} [prefix]
 */
export function labelChip({ outcome, primary }, prefix = "") {
  const attributes = { class: `chip filled ${outcome}`, title: primary && modeName(primary) };
  return h("span", attributes, prefix && `${prefix} · `, t(`label.${outcome}`), primary && ` ${primary}`);
}

/**
 * @param {string} ruling
 * @param {string | null} [mode]
 */
export function verdictChip(ruling, mode) {
  const attributes = { class: `chip ${ruling}`, title: mode && modeName(mode) };
  return h("span", attributes, t(`ruling.${ruling}`), mode && ` ${mode}`);
}

/** @param {Truth} truth */
export const truthChip = ({ mode }) => labelChip({ outcome: mode ? "failure" : "success", primary: mode });

export const disputedChip = () => h("span", "chip disputed", t("show.disputed"));

/**
 * Returns a name that distinguishes an episode from other episodes of the same task.
 * @param {EpisodeRow} row
 */
export function siblingName(row) {
  const runName = row.known?.run ?? t("another_run");
  return joinWithDots([runName, row.repeat > 1 && t("repeat", row.repeat), row.is_replay && t("replay")]);
}

/**
 * @param {number} step
 * @param {ShowStep} showStep
 */
export const stepLink = (step, showStep) => linkButton(() => showStep(step), t("step", step));
