// The label that is being made. Until the server has stored it, it is kept in this browser.

import { meaningOf, nameOf } from "./chips.js";
import { fill, h, kbd } from "./dom.js";
import { showDialog, warn } from "./overlays.js";
import { ask, session } from "./server.js";
import { t } from "./words.js";

/** @import {Call, Keys, Mode, Opened, Ruling} from "./shapes.js" */

/** @type {[Call, string][]} */
const CALLS = [["success", "S"], ["failure", "F"], ["not_executable", "X"]];

/** `crypto.randomUUID` needs HTTPS, which a server on the team's network may lack. */
const newId = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * @param {Opened} opened
 * @param {{step: () => number, flag: (step: number | null) => void, saved: (ruling: Ruling) => unknown}} page
 */
export function labelForm({ row, episode, history }, page) {
  const annotator = session.viewer?.name;
  const adjudicates = !!session.viewer?.is_lead && !row.is_training && !!(row.known?.disputed || row.known?.adjudicated);
  const stored = adjudicates ? history?.findLast((label) => label.adjudicates) : row.mine;
  const key = `draft ${annotator} ${row.id} ${episode.attempt} ${adjudicates}`;
  const { outcome = null, primary = null, secondary = [], step = null, note = "" } = stored ?? {};
  /** @type {Ruling & {id: string}} its id changes with its content, so that only the same label counts as sent twice */
  let draft = JSON.parse(localStorage[key] ?? "null") ?? { outcome, primary, secondary, step, note, id: newId() };
  let isSaving = false;

  /** @param {Partial<Ruling>} changes */
  function change(changes) {
    draft = { ...draft, ...changes, id: newId() };
    localStorage[key] = JSON.stringify(draft);
    draw();
  }

  /** @param {Call} call a failure has more to say, and the others are saved at once */
  function rule(call) {
    if (isSaving) return;
    change(call === "failure" ? { outcome: call } : { outcome: call, primary: null, secondary: [], ...(call === "success" && { step: null }) });
    if (call !== "failure") save();
  }

  /** @type {(code: string, isSecondary: boolean) => void} */
  function pick(code, isSecondary) {
    const others = draft.secondary.filter((other) => other !== code);
    if (isSecondary && draft.primary && draft.primary !== code) change({ secondary: draft.secondary.includes(code) ? others : [...others, code] });
    else if (draft.primary === code) change({ primary: null, secondary: [] });
    else change({ outcome: "failure", primary: code, secondary: others });
  }

  async function save() {
    if (!draft.outcome) return warn(t("choose_first"));
    if (isSaving) return;
    isSaving = true;
    try {
      await ask(`episodes/${row.id}/labels`, { ...draft, annotator, attempt: episode.attempt, adjudicates });
    } catch (error) {
      isSaving = false;
      return warn([h("b", {}, t("not_saved")), ` ${/** @type {Error} */ (error).message} `, h("button", { onclick: save }, t("try_again"), kbd("Enter"))]);
    }
    localStorage.removeItem(key);
    await page.saved(draft);
    isSaving = false;
  }

  const markStep = () => change({ step: draft.step === page.step() ? null : page.step(), outcome: draft.outcome === "not_executable" ? draft.outcome : "failure" });
  const define = () => showDialog("definitions", "KeyD", h("h2", {}, t("modes")), h("dl", {}, session.modes.map((mode) => [h("dt", {}, `${mode.code} ${nameOf(mode)}`), h("dd", {}, meaningOf(mode, episode))])), h("p", "faint", t("primary_about")));
  /** @param {Mode | undefined} mode */
  function explain(mode = session.modes.find(({ code }) => code === draft.primary)) {
    fill(definition, mode ? meaningOf(mode, episode) : t("modes_hint"));
  }

  const [heading, calls, modes, definition, foot] = [h("h2"), h("div", "calls"), h("div", { class: "modes", onmouseleave: () => explain() }), h("p", "definition"), h("div", "foot")];
  const text = h("textarea", { id: "note", rows: 2, maxlength: 10_000, placeholder: t("note_hint"), "aria-label": t("key.note") }, draft.note);
  text.addEventListener("input", () => change({ note: text.value }));
  // An Enter that ends a syllable is the input method's own.
  text.addEventListener("keydown", (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && (event.preventDefault(), event.stopPropagation(), text.blur(), save()));
  const callButtons = CALLS.map(([call, letter]) => h("button", { class: call, onclick: () => rule(call) }, t(`call.${call}`), kbd(letter)));
  const modeButtons = session.modes.map((mode) =>
    h("button", { onclick: (/** @type {MouseEvent} */ event) => pick(mode.code, event.shiftKey), onmouseenter: () => explain(mode), title: nameOf(mode) }, h("b", {}, mode.code), h("span", {}, nameOf(mode)), h("small")),
  );
  const wrong = h("button", { id: "wrong", onclick: markStep });
  fill(calls, callButtons);
  fill(modes, modeButtons);
  fill(foot, wrong, h("button", { class: "primary", id: "save", onclick: save }, t("save"), kbd("Enter")));

  function draw() {
    const state = localStorage[key] ? h("span", "chip disputed", t("draft")) : stored && h("span", "chip pass", t("saved"));
    fill(heading, t(adjudicates ? "adjudication" : "your_label"), state, h("button", { class: "link", onclick: define }, t("definitions"), " ", kbd("D")));
    callButtons.forEach((button, index) => (button.ariaPressed = String(CALLS[index][0] === draft.outcome)));
    modeButtons.forEach((button, index) => {
      const { code } = session.modes[index];
      const rank = code === draft.primary ? "primary_mode" : draft.secondary.includes(code) ? "secondary_mode" : "";
      [button.className, button.ariaPressed] = [rank, String(!!rank)];
      fill(button.children[2], rank && t(rank));
    });
    fill(wrong, draft.step === null ? t("mark_wrong") : t("wrong_at", draft.step), kbd("W")).ariaPressed = String(draft.step !== null);
    explain();
    page.flag(draft.step);
  }

  /** @type {Keys} */
  const keys = { Enter: save, KeyW: markStep, KeyN: () => text.focus(), KeyD: define };
  CALLS.forEach(([call, letter]) => (keys[`Key${letter}`] = () => rule(call)));
  session.modes.forEach(({ code }, digit) => {
    keys[`Digit${digit}`] = () => pick(code, false);
    keys[`Shift+Digit${digit}`] = () => pick(code, true);
  });
  draw();
  return { element: h("section", "form", heading, calls, modes, definition, text, foot), keys };
}
