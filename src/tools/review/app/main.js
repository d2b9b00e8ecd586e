// The frame around every view: the header, the choice of view by address, and the keyboard.

import { field, go } from "./address.js";
import { compareView } from "./compare.js";
import { fill, h, part } from "./dom.js";
import { episodeView } from "./episode.js";
import { listView } from "./list.js";
import { showHelp, warn } from "./overlays.js";
import { message, queueView, reportView, signInView, trainingView } from "./pages.js";
import { ask, renewSession, session } from "./server.js";
import { language, setLanguage, t } from "./words.js";

/** @import {Keys, View} from "./shapes.js" */

/** @type {Keys} */
const EVERYWHERE = { "Shift+Slash": showHelp, KeyZ: () => sessionStorage.saved && go(sessionStorage.saved) };

/** @type {View | null} absent while the next one loads, so that a key never acts on what is not shown yet */
let view = null;
let visits = 0;

/** @returns {Promise<View> | View} */
function viewHere() {
  const [, kind, first, second] = location.pathname.split("/");
  if (!session.viewer) return signInView();
  if (kind === "") return listView();
  if (kind === "episodes" && first) return episodeView(first);
  if (kind === "compare" && second) return compareView(first, second);
  if (kind === "queue") return queueView();
  if (kind === "training") return trainingView();
  return kind === "report" ? reportView() : message(t("not_found"));
}

async function show() {
  const visit = ++visits;
  view?.leave?.();
  view = null;
  part("main").inert = true;
  const next = await Promise.resolve().then(viewHere).catch((error) => message(error.message));
  if (visit !== visits) return;
  view = next;
  document.title = `${view.title} · gilnun`;
  warn(null);
  drawHeader();
  fill(part("main"), view.element).inert = false;
  view.shown?.();
}

function drawHeader() {
  const place = field("from") ?? (field("show") === "disputed" ? "disputes" : location.pathname.split("/")[1]);
  const here = ["queue", "training", "disputes", "report"].includes(place) ? place : "episodes";
  const tabs = [["episodes", "/"], ["queue", "/queue"], ["disputes", "/?show=disputed"], ["training", "/training"], ["report", "/report"]];
  const signOut = () => ask("session", undefined, "DELETE").then(renewSession).then(show, (error) => warn(error.message));
  const { viewer } = session;
  fill(
    part("header"),
    h("a", { class: "brand", href: "/" }, "gilnun"),
    h("nav", {}, viewer && tabs.map(([name, href]) => h("a", { href, "aria-current": name === here && "page" }, t(`tab.${name}`)))),
    viewer && h("span", "who", viewer.name, h("span", "chip", t(viewer.is_lead ? "lead" : viewer.sees_all ? "not_blind" : "blind"))),
    viewer && h("button", { class: "quiet", onclick: signOut }, t("sign_out")),
    h("button", { class: "quiet", id: "language", onclick: () => (setLanguage(language === "ko" ? "en" : "ko"), show()) }, language === "ko" ? "English" : "한국어"),
    h("button", { class: "quiet", id: "theme", onclick: () => setTheme(isDark() ? "light" : "dark") }, t(isDark() ? "light" : "dark")),
    h("button", { class: "quiet", onclick: showHelp }, t("keys"), " ?"),
  );
}

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

/** @param {string} theme */
function setTheme(theme) {
  localStorage.theme = document.documentElement.dataset.theme = theme;
  drawHeader();
}

/**
 * Keys go by their place on the keyboard, which the Korean input method does not change.
 * @param {KeyboardEvent} event
 */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const code = event.code.replace(/^Numpad(?=\d)/, "Digit").replace("NumpadEnter", "Enter");
  if (target.matches("input, textarea, select")) {
    if (code === "Escape" && !event.isComposing) target.blur();
    return;
  }
  if (target.matches("a, button, summary") && (code === "Enter" || code === "Space")) return;
  const name = event.shiftKey ? `Shift+${code}` : code;
  const act = view && (view.keys?.[name] ?? EVERYWHERE[name]);
  if (!act) return;
  event.preventDefault();
  // A key that is held down must not label episode after episode.
  if (!event.repeat || code.startsWith("Arrow")) act();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
  if (!link || link.target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.blur();
  go(link.href);
}

async function start() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(history.state, "", location.pathname + location.search);
  const refusal = token && (await ask("session", { token }).then(() => null, (error) => error.message));
  await renewSession();
  await show();
  warn(refusal);
}

addEventListener("popstate", show);
addEventListener("hashchange", start);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
// A button that was clicked does not take the focus, so Enter and Space keep their meaning.
addEventListener("mousedown", (event) => /** @type {Element} */ (event.target).closest("button, summary") && event.preventDefault());
start().catch((error) => warn(error.message));
