// One episode: its task, its screens, the label form, and once the viewer may see them, others' rulings.

import { address, field, go, note } from "./address.js";
import { labelChip, nameInPair } from "./chips.js";
import { h, kbd } from "./dom.js";
import { labelForm } from "./form.js";
import { toast, warn } from "./overlays.js";
import { takeTurn } from "./pages.js";
import { player } from "./player.js";
import { peoplePanel, replayPanel, truthPanel, verdictPanel } from "./rulings.js";
import { ask } from "./server.js";
import { seconds, tokens } from "./step.js";
import { t } from "./words.js";

/** @import {Opened, Ruling, View} from "./shapes.js" */

const MOST_SIGHTINGS = 6;
const SCROLL_PX = 160;
/** Fields of the address that belong to one episode, and not to the list that led there. */
const OWN_FIELDS = { step: null, prompt: null };

/**
 * @param {Opened} opened
 * @param {(step: number) => void} show
 */
export function answerLines({ row, episode: { answer, confidence, detail, gold, item, sightings } }, show) {
  const places = sightings.slice(0, MOST_SIGHTINGS).map(({ step, source, rank }) => h("button", { class: "link", onclick: () => show(step) }, t(`source.${source}`, step, rank ?? "")));
  const more = sightings.length > MOST_SIGHTINGS && `+${sightings.length - MOST_SIGHTINGS}`;
  return h(
    "dl",
    "answers",
    h("dt", {}, t(answer === null ? `outcome.${row.outcome}` : "answer")),
    h("dd", { id: "answer" }, answer ?? (row.outcome === "limit" ? t(`limit.${detail}`) : detail), confidence !== null && h("span", "faint", ` ${t("confidence", confidence)}`)),
    gold && [h("dt", {}, t("gold")), h("dd", { id: "gold", class: "line" }, h("mark", {}, gold), !item && h("span", "faint", t(places.length ? "seen_at" : "never_seen")), places, more)],
    !!item?.before.length && [h("dt", {}, t("before")), h("dd", { id: "before" }, item.before.join(" → "))],
  );
}

/** @param {Opened} opened */
export function facts({ row, episode }) {
  const { totals, known, search_budget } = episode;
  const parts = [
    row.task, row.repeat > 1 && t("repeat", row.repeat), row.site, row.level, ...episode.types, episode.date, !row.is_training && known?.model,
    seconds(totals.charged_ms), tokens(totals.usage), search_budget > 0 && t("searches", totals.searches, search_budget),
  ];
  return h("small", "facts", parts.filter(Boolean).join(" · "));
}

/**
 * @param {string} id
 * @returns {Promise<View>}
 */
export async function episodeView(id) {
  /** @type {Opened} */
  const opened = await ask(`episodes/${id}${location.search}`);
  const { row, episode, siblings, neighbours } = opened;
  const from = row.is_training ? "training" : field("from") === "queue" ? "queue" : null;
  const [isLearnt, left] = [row.is_training && !!row.mine, history.state?.left];
  let step = 0;
  sessionStorage.opened = id;

  /** @param {number} to */
  const show = (to) => note({ step: (step = screens.show(to)) || null });
  const screens = player(opened, show);
  const toList = () => go(row.is_training ? "/training" : address("/", { ...OWN_FIELDS, from: null }));
  /** @param {string | null} other */
  const open = (other) => (other ? go(address(`/episodes/${other}`, OWN_FIELDS)) : toList());
  const previous = () => (from ? history.back() : open(neighbours[0]));
  const next = async () => {
    if (!from) return open(neighbours[1]);
    await takeTurn(from, { skip: id }).then((hasMore) => hasMore || go(`/${from}`), (error) => warn(error.message));
  };
  /** @param {Ruling} ruling */
  const saved = (ruling) => {
    if (row.is_training) return go(location.href, { replace: true });
    sessionStorage.saved = address(location.pathname, OWN_FIELDS);
    toast([t("saved"), labelChip(ruling), h("a", { href: sessionStorage.saved }, t("go_back"), " ", kbd("Z"))]);
    return next();
  };
  const form = labelForm(opened, { step: () => step, flag: screens.flag, saved });
  const togglePrompt = () => {
    const prompt = screens.details.querySelector("details");
    if (prompt?.toggleAttribute("open")) prompt.scrollIntoView({ block: "center" });
  };

  const pairs = siblings.map((other) => h("li", {}, h("a", { href: `/compare/${id}/${other.id}` }, nameInPair(other))));
  const bar = h(
    "div",
    "bar",
    h("span", { class: "faint", id: "left" }, left > 0 && t("left", left)),
    h("button", { class: "quiet", onclick: toList }, t("key.list"), kbd("Esc")),
    h("button", { class: "quiet", onclick: previous }, t("previous"), kbd("[")),
    h("button", { class: "quiet", onclick: next }, t(from && !row.mine ? "skip" : "next"), kbd("]")),
  );
  const people = peoplePanel(opened, show);
  const aside = h(
    "aside",
    {},
    bar,
    // An adjudicator reads the others' labels first.
    isLearnt ? truthPanel(opened, next) : row.known?.disputed ? [people, form.element] : [form.element, people],
    verdictPanel(opened, show),
    replayPanel(opened, show),
    pairs.length > 0 && h("section", { id: "siblings" }, h("h2", {}, t("key.compare"), kbd("C")), h("ul", "entries", pairs)),
  );
  const task = h("section", "task", facts(opened), h("h1", {}, episode.instruction), answerLines(opened, show));
  const trace = h("div", "trace", task, screens.outline, screens.element, screens.details);
  /** @param {number} top which of the two scrolls depends on the window's width */
  const scroll = (top) => [trace, screens.details].forEach((pane) => pane.scrollBy({ top }));
  return {
    title: row.task ?? t("tab.training"),
    element: h("article", "episode", trace, aside),
    keys: {
      ...screens.keys,
      ...(isLearnt ? { Enter: next } : form.keys),
      ArrowDown: () => scroll(SCROLL_PX),
      ArrowUp: () => scroll(-SCROLL_PX),
      KeyP: togglePrompt,
      KeyC: () => siblings[0] && go(`/compare/${id}/${siblings[0].id}`),
      BracketLeft: previous,
      BracketRight: next,
      Escape: toList,
    },
    shown: () => show(Number(field("step")) || 0),
    leave: screens.stop,
  };
}
