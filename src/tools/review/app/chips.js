// Small marks for outcomes, verdicts, labels and modes. A model's always look other than people's.

import { h } from "./dom.js";
import { session } from "./server.js";
import { language, t } from "./words.js";

/** @import {Episode, Mode, Row, Ruling} from "./shapes.js" */

/** @param {Mode} mode */
export const nameOf = (mode) => (language === "ko" ? mode.korean : mode.english);

/**
 * @param {Mode} mode
 * @param {Episode} episode a question's definitions differ from a site task's
 */
export const meaningOf = (mode, { gold }) => (language === "ko" ? mode.korean_meaning : gold ? mode.question : mode.site);

/** @param {string} code */
export const modeName = (code) => session.modes.filter((mode) => mode.code === code).map(nameOf).join();

/**
 * @param {Pick<Ruling, "outcome" | "primary">} ruling a person's
 * @param {string} [before]
 */
export function labelChip({ outcome, primary }, before = "") {
  return h("span", { class: `chip filled ${outcome}`, title: primary && modeName(primary) }, before && `${before} · `, t(`call.${outcome}`), primary && ` ${primary}`);
}

/**
 * @param {string} ruling a program's
 * @param {string | null} [mode]
 */
export function verdictChip(ruling, mode) {
  return h("span", { class: `chip ${ruling}`, title: mode && modeName(mode) }, t(`ruling.${ruling}`), mode && ` ${mode}`);
}

/** @param {NonNullable<NonNullable<Row["known"]>["truth"]>} truth */
export const truthChip = ({ mode }) => labelChip({ outcome: mode ? "failure" : "success", primary: mode });

/** @param {Row} row */
export function nameInPair(row) {
  const parts = [row.known?.run ?? t("another_run"), row.repeat > 1 && t("repeat", row.repeat), row.is_replay && t("replay")];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {number} step
 * @param {(step: number) => void} show
 */
export const stepLink = (step, show) => h("button", { class: "link", onclick: () => show(step) }, t("step", step));
