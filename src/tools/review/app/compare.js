// Shows two episodes of one task side by side. Both move to the same step together.

import { navigate, queryParam, updateQuery } from "./address.js";
import { callApi } from "./api.js";
import { labelChip, siblingName, verdictChip } from "./chips.js";
import { h, kbd, quietButton } from "./dom.js";
import { answerLines, episodeFacts } from "./episode.js";
import { t } from "./language.js";
import { replayPanel } from "./panels.js";
import { Player } from "./player.js";

/** @import {EpisodePage, View} from "./types.js" */

/**
 * @param {string} firstId
 * @param {string} secondId
 * @returns {Promise<View>}
 */
export async function compareView(firstId, secondId) {
  /** @type {EpisodePage[]} */
  const pages = await Promise.all([firstId, secondId].map((id) => callApi(`episodes/${id}`)));
  const players = pages.map((page) => new Player(page, showStep));
  const goBack = () => navigate(`/episodes/${firstId}`);

  /**
   * The shorter episode stays on its last screen.
   * @param {number} step
   */
  function showStep(step) {
    const shownSteps = players.map((player) => player.show(step));
    updateQuery({ step: Math.max(...shownSteps) || null });
  }

  const sides = pages.map((page, index) => {
    const { id, known, mine } = page.row;
    const name = known || index > 0 ? siblingName(page.row) : t("this_run");
    const chips = [known && verdictChip(known.ruling, known.mode), mine && labelChip(mine, mine.annotator)];
    const heading = h("h2", {}, h("a", { href: `/episodes/${id}` }, name), chips);
    const task = h("section", "task", heading, episodeFacts(page), answerLines(page, showStep));
    const details = h("div", {}, replayPanel(page, showStep), players[index].details);
    return h("div", "side", task, players[index].element, details);
  });
  const bar = h("div", "bar", h("h1", {}, pages[0].episode.instruction), quietButton(goBack, t("go_back"), kbd("Esc")));
  const firstDivergence = pages.flatMap(({ episode }) => episode.known?.replay?.divergences ?? [])[0];
  const longerPlayer = players[1].frames.length > players[0].frames.length ? players[1] : players[0];
  return {
    title: t("key.compare"),
    element: h("article", "compare", bar, sides),
    shortcuts: { ...longerPlayer.shortcuts(), Escape: goBack },
    onShow: () => showStep(Number(queryParam("step") ?? firstDivergence?.step) || 0),
    onLeave: () => players.forEach((player) => player.stop()),
  };
}
