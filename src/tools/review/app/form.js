// The form for labelling an episode. The browser keeps a draft until the server has stored the label.

import { callApi, session } from "./api.js";
import { modeDefinition, modeName, modeTitle } from "./chips.js";
import { h, kbd, linkButton, setChildren } from "./dom.js";
import { t } from "./language.js";
import { showDialog, showWarning } from "./overlays.js";

/** @import {Player} from "./player.js" */
/** @import {Annotation, EpisodePage, FailureMode, LabelOutcome, Shortcuts} from "./types.js" */

/** @type {{outcome: LabelOutcome, key: string}[]} */
const OUTCOMES = [
  { outcome: "success", key: "S" },
  { outcome: "failure", key: "F" },
  { outcome: "not_executable", key: "X" },
];

/** `crypto.randomUUID` needs HTTPS, which a server on the team's network may not have. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class LabelForm {
  isSaving = false;

  /**
   * @param {EpisodePage} page
   * @param {Player} player
   * @param {(annotation: Annotation) => unknown} onSaved
   */
  constructor({ row, episode, history }, player, onSaved) {
    this.episodeId = row.id;
    this.episode = episode;
    this.player = player;
    this.onSaved = onSaved;
    this.annotator = session.viewer?.name;
    const wasDisputed = !!(row.known?.disputed || row.known?.adjudicated);
    this.adjudicates = !!session.viewer?.is_lead && !row.is_training && wasDisputed;
    this.savedLabel = this.adjudicates ? history?.findLast((label) => label.adjudicates) : row.mine;
    this.draftKey = `draft ${this.annotator} ${row.id} ${episode.attempt} ${this.adjudicates}`;

    const { outcome = null, primary = null, secondary = [], step = null, note = "" } = this.savedLabel ?? {};
    const storedDraft = JSON.parse(localStorage[this.draftKey] ?? "null");
    /**
     * Every edit gives the draft a new id. The server stores each id once, so only a true duplicate is ignored.
     * @type {Annotation & {id: string}}
     */
    this.draft = storedDraft ?? { outcome, primary, secondary, step, note, id: randomId() };

    this.heading = h("h2");
    this.outcomeButtons = OUTCOMES.map(({ outcome, key }) =>
      h("button", { class: outcome, onclick: () => this.chooseOutcome(outcome) }, t(`label.${outcome}`), kbd(key)),
    );
    this.modeButtons = session.modes.map((mode) => this.createModeButton(mode));
    this.definition = h("p", "definition");
    this.noteInput = this.createNoteInput();
    this.wrongStepButton = h("button", { id: "wrong", onclick: () => this.toggleWrongStep() });
    const saveButton = h(
      "button",
      { class: "primary", id: "save", onclick: () => this.save() },
      t("save"),
      kbd("Enter"),
    );
    this.element = h(
      "section",
      "form",
      this.heading,
      h("div", "outcomes", this.outcomeButtons),
      h("div", { class: "modes", onmouseleave: () => this.showDefinition() }, this.modeButtons),
      this.definition,
      this.noteInput,
      h("div", "foot", this.wrongStepButton, saveButton),
    );
    this.draw();
  }

  shortcuts() {
    /** @type {Shortcuts} */
    const shortcuts = {
      Enter: () => this.save(),
      KeyW: () => this.toggleWrongStep(),
      KeyN: () => this.noteInput.focus(),
      KeyD: () => this.showAllDefinitions(),
    };
    for (const { outcome, key } of OUTCOMES) {
      shortcuts[`Key${key}`] = () => this.chooseOutcome(outcome);
    }
    for (const [digit, { code }] of session.modes.entries()) {
      shortcuts[`Digit${digit}`] = () => this.chooseMode(code, false);
      shortcuts[`Shift+Digit${digit}`] = () => this.chooseMode(code, true);
    }
    return shortcuts;
  }

  /** @param {FailureMode} mode */
  createModeButton(mode) {
    const name = modeName(mode.code);
    const attributes = {
      title: name,
      onclick: (/** @type {MouseEvent} */ event) => this.chooseMode(mode.code, event.shiftKey),
      onmouseenter: () => this.showDefinition(mode),
    };
    return h("button", attributes, h("b", {}, mode.code), h("span", {}, name), h("small"));
  }

  createNoteInput() {
    const attributes = {
      id: "note",
      rows: 2,
      maxlength: 10_000,
      placeholder: t("note_hint"),
      "aria-label": t("key.note"),
    };
    const input = h("textarea", attributes, this.draft.note);
    input.addEventListener("input", () => this.edit({ note: input.value }));
    input.addEventListener("keydown", (event) => {
      // An Enter that completes a Hangul syllable belongs to the input method.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation();
      input.blur();
      this.save();
    });
    return input;
  }

  /** @param {Partial<Annotation>} changes */
  edit(changes) {
    this.draft = { ...this.draft, ...changes, id: randomId() };
    localStorage[this.draftKey] = JSON.stringify(this.draft);
    this.draw();
  }

  /**
   * A failure still needs its modes. The other outcomes are saved at once.
   * @param {LabelOutcome} outcome
   */
  chooseOutcome(outcome) {
    if (this.isSaving) return;
    if (outcome === "failure") return this.edit({ outcome });
    const step = outcome === "success" ? null : this.draft.step;
    this.edit({ outcome, primary: null, secondary: [], step });
    this.save();
  }

  /**
   * Choosing a mode for the second time removes it.
   * @param {string} code
   * @param {boolean} isSecondary
   */
  chooseMode(code, isSecondary) {
    const { primary, secondary } = this.draft;
    const others = secondary.filter((other) => other !== code);
    if (primary === code) {
      this.edit({ primary: null, secondary: [] });
    } else if (isSecondary && primary) {
      this.edit({ secondary: secondary.includes(code) ? others : [...others, code] });
    } else {
      this.edit({ outcome: "failure", primary: code, secondary: others });
    }
  }

  toggleWrongStep() {
    const step = this.draft.step === this.player.currentStep ? null : this.player.currentStep;
    const outcome = this.draft.outcome === "not_executable" ? this.draft.outcome : "failure";
    this.edit({ step, outcome });
  }

  async save() {
    if (!this.draft.outcome) return showWarning(t("choose_first"));
    if (this.isSaving) return;
    this.isSaving = true;
    const { annotator, adjudicates } = this;
    try {
      await callApi(`episodes/${this.episodeId}/labels`, {
        ...this.draft,
        annotator,
        attempt: this.episode.attempt,
        adjudicates,
      });
    } catch (error) {
      this.isSaving = false;
      const retryButton = h("button", { onclick: () => this.save() }, t("try_again"), kbd("Enter"));
      showWarning([h("b", {}, t("not_saved")), ` ${/** @type {Error} */ (error).message} `, retryButton]);
      return;
    }
    localStorage.removeItem(this.draftKey);
    await this.onSaved(this.draft);
    this.isSaving = false;
  }

  /** @param {FailureMode | undefined} mode The default is the chosen primary mode. */
  showDefinition(mode = session.modes.find(({ code }) => code === this.draft.primary)) {
    setChildren(this.definition, mode ? modeDefinition(mode, this.episode) : t("modes_hint"));
  }

  showAllDefinitions() {
    const definitions = session.modes.map((mode) => [
      h("dt", {}, modeTitle(mode.code)),
      h("dd", {}, modeDefinition(mode, this.episode)),
    ]);
    showDialog(
      "definitions",
      "KeyD",
      h("h2", {}, t("modes")),
      h("dl", {}, definitions),
      h("p", "faint", t("primary_about")),
    );
  }

  draw() {
    const { outcome, primary, secondary, step } = this.draft;
    const hasDraft = !!localStorage[this.draftKey];
    const status = hasDraft
      ? h("span", "chip disputed", t("draft"))
      : this.savedLabel && h("span", "chip pass", t("saved"));
    const definitionsButton = linkButton(() => this.showAllDefinitions(), t("definitions"), " ", kbd("D"));
    setChildren(this.heading, t(this.adjudicates ? "adjudication" : "your_label"), status, definitionsButton);

    for (const [index, button] of this.outcomeButtons.entries()) {
      button.ariaPressed = String(OUTCOMES[index].outcome === outcome);
    }
    for (const [index, button] of this.modeButtons.entries()) {
      const { code } = session.modes[index];
      let role = "";
      if (code === primary) role = "primary_mode";
      else if (secondary.includes(code)) role = "secondary_mode";
      button.className = role;
      button.ariaPressed = String(role !== "");
      setChildren(button.children[2], role && t(role));
    }

    setChildren(this.wrongStepButton, step === null ? t("mark_wrong") : t("wrong_at", step), kbd("W"));
    this.wrongStepButton.ariaPressed = String(step !== null);
    this.showDefinition();
    this.player.markWrongStep(step);
  }
}
