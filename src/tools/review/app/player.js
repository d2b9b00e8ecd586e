// Shows an episode step by step: the current screen, a filmstrip of all the screens, and an outline of the actions.

import { h, setChildren, svg } from "./dom.js";
import { t } from "./language.js";
import { actionMarkers } from "./markers.js";
import { showDialog } from "./overlays.js";
import { actionLine, noticeLine, stepDetails } from "./step.js";

/** @import {EpisodePage, Episode, Shortcuts, ShowStep, Step} from "./types.js" */

const FRAME_DURATION_MS = 1200;

/**
 * Returns the steps. Unless the agent ended the episode itself, the last screen is added as one more frame.
 * @param {Episode} episode
 * @returns {Step[]}
 */
function framesOf({ steps, last }) {
  const agentEnded = steps.at(-1)?.actions.some(({ action }) => ["answer", "give_up"].includes(action.action));
  if (steps.length > 0 && (agentEnded || !last)) return steps;
  const screen = last ?? { url: "", title: "", size: null, tabs: 0, trouble: null, notices: [] };
  return [
    ...steps,
    { screen, thought: null, unreadable: null, actions: [], searches_left: null, timings: {}, usage: null },
  ];
}

export class Player {
  currentStep = 0;
  playTimer = 0;

  /**
   * @param {EpisodePage} page
   * @param {ShowStep} requestStep The player calls this to go to a step. Its owner must then call `show`.
   */
  constructor({ row, episode }, requestStep) {
    this.episode = episode;
    this.requestStep = requestStep;
    this.stepsPath = `episodes/${row.id}/steps`;
    this.frames = framesOf(episode);

    const hasScreenshots = this.frames.some(({ screen }) => screen.size);
    this.caption = h("div", "caption");
    this.stage = h("div", { class: "stage", onclick: () => this.zoom(), hidden: !hasScreenshots });
    this.details = h("div", "details");
    this.outlineItems = this.frames.map((_, step) => this.createOutlineItem(step));
    this.outline = h("ol", "outline", this.outlineItems);
    this.thumbnails = this.frames.map((_, step) => this.createThumbnail(step));
    this.filmstrip = h("div", "strip", this.thumbnails);
    this.playButton = h(
      "button",
      {
        class: "play",
        onclick: () => this.togglePlay(),
        "aria-label": t("key.play"),
        title: `${t("key.play")} (Space)`,
      },
      "▶",
    );
    const controls = h("div", "film", this.playButton, this.filmstrip);
    this.element = h("section", hasScreenshots ? "player" : "player textual", this.caption, this.stage, controls);
  }

  /** @returns {Shortcuts} */
  shortcuts() {
    const previous = () => this.jumpTo(this.currentStep - 1);
    const next = () => this.jumpTo(this.currentStep + 1);
    return {
      ArrowLeft: previous,
      ArrowRight: next,
      KeyJ: previous,
      KeyK: next,
      Home: () => this.jumpTo(0),
      End: () => this.jumpTo(this.lastStep),
      Space: () => this.togglePlay(),
      KeyV: () => this.zoom(),
    };
  }

  get lastStep() {
    return this.frames.length - 1;
  }

  /**
   * Shows the nearest step that exists, and returns its number.
   * @param {number} wantedStep
   */
  show(wantedStep) {
    const step = Math.max(0, Math.min(this.lastStep, wantedStep));
    const frame = this.frames[step];
    this.currentStep = step;

    const dialogs = frame.actions.flatMap(({ notices }) => notices).filter(({ kind }) => kind === "dialog");
    const counter = h("b", "counter", `${step} / ${this.lastStep}`);
    const url = h("small", { title: frame.screen.url }, frame.screen.url);
    setChildren(this.caption, h("div", {}, counter, this.describe(step), dialogs.map(noticeLine)), url);
    setChildren(this.stage, this.createScreen(step) ?? h("p", "faint", t("no_screenshot")));
    setChildren(this.details, stepDetails(frame, `${this.stepsPath}/${step}`, this.episode, step));
    this.highlight(step);

    // Loading the next screenshot now lets it appear at once.
    if (this.frames[step + 1]?.screen.size) new Image().src = this.screenshotUrl(step + 1);
    return step;
  }

  /**
   * Marks the step in the outline and in the filmstrip, and scrolls it to the centre of both.
   * @param {number} step
   */
  highlight(step) {
    for (const index of this.frames.keys()) {
      this.thumbnails[index].ariaCurrent = String(index === step);
      this.outlineItems[index].ariaCurrent = String(index === step);
    }
    const item = this.outlineItems[step];
    this.outline.scrollTop = item.offsetTop - (this.outline.clientHeight - item.offsetHeight) / 2;
    const thumbnail = this.thumbnails[step];
    this.filmstrip.scrollLeft = thumbnail.offsetLeft - (this.filmstrip.clientWidth - thumbnail.offsetWidth) / 2;
  }

  /** @param {number | null} step The first wrong step, according to the label. */
  markWrongStep(step) {
    for (const index of this.frames.keys()) {
      this.thumbnails[index].classList.toggle("flagged", index === step);
      this.outlineItems[index].classList.toggle("flagged", index === step);
    }
  }

  /** @param {number} step */
  jumpTo(step) {
    this.stop();
    this.requestStep(step);
  }

  togglePlay() {
    if (this.playTimer) return this.stop();
    if (this.currentStep === this.lastStep) this.requestStep(0);
    this.playTimer = setInterval(() => {
      if (this.currentStep < this.lastStep) this.requestStep(this.currentStep + 1);
      else this.stop();
    }, FRAME_DURATION_MS);
    this.playButton.textContent = "❚❚";
  }

  stop() {
    clearInterval(this.playTimer);
    this.playTimer = 0;
    this.playButton.textContent = "▶";
  }

  zoom() {
    const screen = this.createScreen(this.currentStep);
    if (screen) showDialog("zoom", "KeyV", screen);
  }

  /** @param {number} step */
  screenshotUrl(step) {
    return `/api/${this.stepsPath}/${step}/screenshot?attempt=${this.episode.attempt}`;
  }

  /**
   * Returns the screenshot with the actions and any gold boxes drawn on it, or null if there is no screenshot.
   * @param {number} step
   */
  createScreen(step) {
    const { screen, actions } = this.frames[step];
    if (!screen.size) return null;
    const [width, height] = screen.size;
    const image = svg("image", { href: this.screenshotUrl(step), width, height });
    const goldBoxes = this.episode.item?.boxes.map((box) => svg("rect", box));
    const markers = actions.flatMap((record) => actionMarkers(record, [width, height]));
    const attributes = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": t("step", step) };
    return svg("svg", attributes, image, goldBoxes, markers);
  }

  /** @param {number} step */
  createOutlineItem(step) {
    return h("li", this.stepLinkAttributes(step), h("span", "counter", step), h("div", {}, this.describe(step)));
  }

  /** @param {number} step */
  createThumbnail(step) {
    const { screen, actions } = this.frames[step];
    const name = actions.length > 0 ? t(`action.${actions[0].action.action}`) : this.whyNoAction(step);
    const image =
      screen.size &&
      h("img", { src: this.screenshotUrl(step), loading: "lazy", fetchpriority: "low", decoding: "async", alt: "" });
    const caption = h("span", {}, h("b", {}, step), " ", name);
    return h("button", { ...this.stepLinkAttributes(step), tabindex: -1 }, image, caption);
  }

  /** @param {number} step */
  stepLinkAttributes(step) {
    const { screen, actions, unreadable } = this.frames[step];
    const hasError = unreadable || screen.trouble || actions.some(({ error }) => error);
    return { class: hasError ? "has-error" : "", onclick: () => this.jumpTo(step) };
  }

  /** @param {number} step */
  describe(step) {
    const actions = this.frames[step].actions;
    return actions.length > 0 ? actions.map(actionLine) : this.whyNoAction(step);
  }

  /** @param {number} step */
  whyNoAction(step) {
    if (this.frames[step].unreadable) return t("unreadable");
    return t(step >= this.episode.steps.length ? "last_screen" : "no_action");
  }
}
