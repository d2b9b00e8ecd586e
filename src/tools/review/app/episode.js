// Shows one episode: its task, its screens and the label form.
// Verdicts and others' labels appear if the server sent them.

import { navigate, queryParam, reloadView, updateQuery, withQuery } from "./address.js";
import { callApi } from "./api.js";
import { labelChip, siblingName } from "./chips.js";
import { h, joinWithDots, kbd, linkButton, quietButton } from "./dom.js";
import { LabelForm } from "./form.js";
import { t } from "./language.js";
import { showError, showToast } from "./overlays.js";
import { openNextInQueue } from "./pages.js";
import { peoplePanel, replayPanel, truthPanel, verdictPanel } from "./panels.js";
import { Player } from "./player.js";
import { formatSeconds, formatUsage } from "./step.js";

/** @import {Annotation, EpisodePage, Shortcuts, ShowStep, View} from "./types.js" */

const MAX_SIGHTINGS = 6;
const SCROLL_PX = 160;
/** Removes the query parameters that belong to one episode. The list's filters stay. */
const WITHOUT_EPISODE_PARAMS = { step: null, prompt: null };

/**
 * Shows the agent's answer, and the gold answer with the places where the agent saw it.
 * @param {EpisodePage} page
 * @param {ShowStep} showStep
 */
export function answerLines({ row, episode }, showStep) {
  const { answer, confidence, detail, gold, item, sightings } = episode;
  const whyNoAnswer = row.outcome === "limit" ? t(`limit.${detail}`) : detail;
  const confidenceText = confidence !== null && h("span", "faint", ` ${t("confidence", confidence)}`);
  const lines = [
    h("dt", {}, t(answer === null ? `outcome.${row.outcome}` : "answer")),
    h("dd", { id: "answer" }, answer ?? whyNoAnswer, confidenceText),
  ];
  if (gold) {
    const links = sightings
      .slice(0, MAX_SIGHTINGS)
      .map(({ step, source, rank }) => linkButton(() => showStep(step), t(`source.${source}`, step, rank ?? "")));
    const more = sightings.length > MAX_SIGHTINGS && `+${sightings.length - MAX_SIGHTINGS}`;
    const introduction = !item && h("span", "faint", t(links.length ? "seen_at" : "never_seen"));
    lines.push(h("dt", {}, t("gold")));
    lines.push(h("dd", { id: "gold", class: "line" }, h("mark", {}, gold), introduction, links, more));
  }
  if (item?.before.length) {
    lines.push(h("dt", {}, t("before")));
    lines.push(h("dd", { id: "before" }, item.before.join(" → ")));
  }
  return h("dl", "answers", lines);
}

/** @param {EpisodePage} page */
export function episodeFacts({ row, episode }) {
  const { totals, known, search_budget } = episode;
  const facts = [
    row.task,
    row.repeat > 1 && t("repeat", row.repeat),
    row.site,
    row.level,
    ...episode.types,
    episode.date,
    !row.is_training && known?.model,
    formatSeconds(totals.charged_ms),
    formatUsage(totals.usage),
    search_budget > 0 && t("searches", totals.searches, search_budget),
  ];
  return h("small", "facts", joinWithDots(facts));
}

/**
 * @param {string} id
 * @returns {Promise<View>}
 */
export async function episodeView(id) {
  /** @type {EpisodePage} */
  const page = await callApi(`episodes/${id}${location.search}`);
  const { row, episode } = page;
  const navigation = episodeNavigation(page);
  const player = new Player(page, showStep);
  const form = new LabelForm(page, player, onSaved);
  const showsTruth = row.is_training && !!row.mine;
  sessionStorage.opened = id;

  /** @param {number} step */
  function showStep(step) {
    updateQuery({ step: player.show(step) || null });
  }

  /** @param {Annotation} annotation */
  function onSaved(annotation) {
    if (row.is_training) return reloadView();
    sessionStorage.saved = withQuery(location.pathname, WITHOUT_EPISODE_PARAMS);
    const backLink = h("a", { href: sessionStorage.saved }, t("go_back"), " ", kbd("Z"));
    showToast([t("saved"), labelChip(annotation), backLink]);
    return navigation.next();
  }

  const people = peoplePanel(page, showStep);
  // An adjudicator reads the other people's labels first.
  const labelling = row.known?.disputed ? [people, form.element] : [form.element, people];
  const aside = h(
    "aside",
    {},
    navigation.bar,
    showsTruth ? truthPanel(page, navigation.next) : labelling,
    verdictPanel(page, showStep),
    replayPanel(page, showStep),
    siblingPanel(page),
  );
  const task = h("section", "task", episodeFacts(page), h("h1", {}, episode.instruction), answerLines(page, showStep));
  const trace = h("div", "trace", task, player.outline, player.element, player.details);
  return {
    title: row.task ?? t("tab.training"),
    element: h("article", "episode", trace, aside),
    shortcuts: {
      ...player.shortcuts(),
      ...(showsTruth ? { Enter: navigation.next } : form.shortcuts()),
      ...detailShortcuts(trace, player.details),
      ...navigation.shortcuts,
    },
    onShow: () => showStep(Number(queryParam("step")) || 0),
    onLeave: () => player.stop(),
  };
}

/**
 * Makes the buttons and shortcuts that leave the episode. "Next" follows the queue or the list that led here.
 * @param {EpisodePage} page
 */
function episodeNavigation({ row, siblings, neighbours }) {
  /** @type {"queue" | "training" | null} */
  let queue = null;
  if (row.is_training) queue = "training";
  else if (queryParam("from") === "queue") queue = "queue";

  const openList = () =>
    navigate(row.is_training ? "/training" : withQuery("/", { ...WITHOUT_EPISODE_PARAMS, from: null }));
  /** @param {string | null} id */
  const openNeighbour = (id) => (id ? navigate(withQuery(`/episodes/${id}`, WITHOUT_EPISODE_PARAMS)) : openList());
  const previous = () => (queue ? history.back() : openNeighbour(neighbours[0]));
  const next = async () => {
    if (!queue) return openNeighbour(neighbours[1]);
    try {
      const hasNext = await openNextInQueue(queue, { skip: row.id });
      if (!hasNext) navigate(`/${queue}`);
    } catch (error) {
      showError(error);
    }
  };
  const compare = () => {
    if (siblings.length > 0) navigate(`/compare/${row.id}/${siblings[0].id}`);
  };

  const left = history.state?.left;
  const bar = h(
    "div",
    "bar",
    h("span", { class: "faint", id: "left" }, left > 0 && t("left", left)),
    quietButton(openList, t("key.list"), kbd("Esc")),
    quietButton(previous, t("previous"), kbd("[")),
    quietButton(next, t(queue && !row.mine ? "skip" : "next"), kbd("]")),
  );
  return { bar, next, shortcuts: { KeyC: compare, BracketLeft: previous, BracketRight: next, Escape: openList } };
}

/**
 * @param {HTMLElement} trace
 * @param {HTMLElement} details
 * @returns {Shortcuts}
 */
function detailShortcuts(trace, details) {
  /** @param {number} top */
  const scroll = (top) => {
    // The window's width decides which of these two can scroll.
    trace.scrollBy({ top });
    details.scrollBy({ top });
  };
  const togglePrompt = () => {
    const prompt = details.querySelector("details");
    if (prompt?.toggleAttribute("open")) prompt.scrollIntoView({ block: "center" });
  };
  return { ArrowDown: () => scroll(SCROLL_PX), ArrowUp: () => scroll(-SCROLL_PX), KeyP: togglePrompt };
}

/** @param {EpisodePage} page */
function siblingPanel({ row, siblings }) {
  if (siblings.length === 0) return null;
  const links = siblings.map((other) =>
    h("li", {}, h("a", { href: `/compare/${row.id}/${other.id}` }, siblingName(other))),
  );
  return h("section", { id: "siblings" }, h("h2", {}, t("key.compare"), kbd("C")), h("ul", "entries", links));
}
