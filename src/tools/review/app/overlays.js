// Shows things on top of a view: a warning that stays, a short message that disappears, and dialogs.

import { h, kbd, pageElement, setChildren } from "./dom.js";
import { t } from "./language.js";

/** @import {Child} from "./dom.js" */

const TOAST_MS = 3000;
/** The shortcuts in each section of the help dialog. Each has the name of its text, and its keys. */
const HELP_SECTIONS = {
  viewing: {
    step: "← →",
    ends: "Home End",
    scroll: "↑ ↓",
    play: "Space",
    zoom: "V",
    prompt: "P",
    definitions: "D",
    compare: "C",
  },
  labelling: {
    success: "S",
    not_executable: "X",
    failure: "F",
    primary: "0 … 8",
    secondary: "Shift 0 … 8",
    wrong: "W",
    note: "N",
    save: "Enter",
  },
  navigation: { neighbour: "[ ]", back: "Z", list: "Esc", rows: "↑ ↓ Enter", search: "/", queue: "Q" },
};

let toastTimer = 0;

/** @param {Child} content Empty content hides the warning. */
export function showWarning(content) {
  const banner = pageElement("#banner");
  setChildren(banner, content);
  banner.hidden = !content;
}

export const clearWarning = () => showWarning(null);

/** @param {unknown} error */
export const showError = (error) => showWarning(/** @type {Error} */ (error).message);

/** @param {Child} content */
export function showToast(content) {
  const toast = pageElement("#toast");
  clearTimeout(toastTimer);
  setChildren(toast, content);
  toastTimer = setTimeout(() => setChildren(toast), TOAST_MS);
}

/**
 * Shows a dialog. Any click closes it, and so do Escape and `closeKey`.
 * @param {string} className
 * @param {string} closeKey
 * @param {...Child} content
 */
export function showDialog(className, closeKey, ...content) {
  const dialog = h("dialog", className, ...content);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.code === closeKey) dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
}

export function showHelp() {
  const sections = Object.entries(HELP_SECTIONS).map(([title, shortcuts]) => {
    const lines = Object.entries(shortcuts).map(([name, keys]) => helpLine(name, keys));
    return h("section", {}, h("h2", {}, t(title)), h("dl", {}, lines));
  });
  showDialog("help", "Slash", h("div", {}, sections), h("p", "faint", t("any_ime")));
}

/**
 * @param {string} name
 * @param {string} keys
 */
function helpLine(name, keys) {
  const keyElements = keys.split(" ").map((key) => (key === "…" ? key : kbd(key)));
  return [h("dt", {}, keyElements), h("dd", {}, t(`key.${name}`))];
}
