// Two episodes of one task side by side, stepped through together.

import { field, go, note } from "./address.js";
import { labelChip, nameInPair, verdictChip } from "./chips.js";
import { h, kbd } from "./dom.js";
import { answerLines, facts } from "./episode.js";
import { player } from "./player.js";
import { replayPanel } from "./rulings.js";
import { ask } from "./server.js";
import { t } from "./words.js";

/** @import {Opened, View} from "./shapes.js" */

/**
 * @param {string} first
 * @param {string} second
 * @returns {Promise<View>}
 */
export async function compareView(first, second) {
  /** @type {Opened[]} */
  const pair = await Promise.all([first, second].map((id) => ask(`episodes/${id}`)));
  /** @param {number} step the shorter one stays on its last screen */
  const show = (step) => note({ step: Math.max(...players.map((each) => each.show(step))) || null });
  const players = pair.map((opened) => player(opened, show));
  const back = () => go(`/episodes/${first}`);

  const sides = pair.map((opened, index) => {
    const { id, known, mine } = opened.row;
    const name = h("a", { href: `/episodes/${id}` }, known || index ? nameInPair(opened.row) : t("this_run"));
    const head = h("section", "task", h("h2", {}, name, known && verdictChip(known.ruling, known.mode), mine && labelChip(mine, mine.annotator)), facts(opened), answerLines(opened, show));
    return h("div", "side", head, players[index].element, h("div", {}, replayPanel(opened, show), players[index].details));
  });
  const top = h("div", "bar", h("h1", {}, pair[0].episode.instruction), h("button", { class: "quiet", onclick: back }, t("go_back"), kbd("Esc")));
  const divergence = pair.flatMap(({ episode }) => episode.known?.replay?.divergences ?? [])[0];
  return {
    title: t("key.compare"),
    element: h("article", "compare", top, sides),
    keys: { ...players[players[1].length > players[0].length ? 1 : 0].keys, Escape: back },
    shown: () => show(Number(field("step") ?? divergence?.step) || 0),
    leave: () => players.forEach((each) => each.stop()),
  };
}
