// What is laid over a view: a warning that stays, a word that passes, and dialogs.

import { fill, h, kbd, part } from "./dom.js";
import { t } from "./words.js";

/** @import {Child} from "./dom.js" */

const TOAST_MS = 3000;
let toastTimer = 0;

/** @param {Child} content nothing takes the warning away */
export function warn(content) {
  fill(part("#banner"), content).hidden = !content;
}

/** @param {Child} content */
export function toast(content) {
  clearTimeout(toastTimer);
  fill(part("#toast"), content);
  toastTimer = setTimeout(() => fill(part("#toast")), TOAST_MS);
}

/**
 * Any click closes it, as do Escape and the key that opened it.
 * @param {string} kind
 * @param {string} key
 * @param {...Child} content
 */
export function showDialog(kind, key, ...content) {
  const dialog = h("dialog", kind, ...content);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.code === key) dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
}

export function showHelp() {
  const groups = {
    looking: [["← →", "step"], ["Home End", "ends"], ["↑ ↓", "scroll"], ["Space", "play"], ["V", "zoom"], ["P", "prompt"], ["D", "definitions"], ["C", "compare"]],
    labelling: [["S", "success"], ["X", "not_executable"], ["F", "failure"], ["0 … 8", "primary"], ["Shift 0 … 8", "secondary"], ["W", "wrong"], ["N", "note"], ["Enter", "save"]],
    moving: [["[ ]", "neighbour"], ["Z", "back"], ["Esc", "list"], ["↑ ↓ Enter", "rows"], ["/", "search"], ["Q", "queue"]],
  };
  /** @param {string[]} line */
  const line = ([keys, name]) => [h("dt", {}, keys.split(" ").map((key) => (key === "…" ? key : kbd(key)))), h("dd", {}, t(`key.${name}`))];
  const columns = Object.entries(groups).map(([name, lines]) => h("section", {}, h("h2", {}, t(name)), h("dl", {}, lines.map(line))));
  showDialog("help", "Slash", h("div", {}, columns), h("p", "faint", t("any_ime")));
}
