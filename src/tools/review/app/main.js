// Starts the app. It draws the header, chooses the view for the address, and sends key presses to that view.

import { navigate, queryParam } from "./address.js";
import { callApi, refreshSession, session } from "./api.js";
import { compareView } from "./compare.js";
import { h, pageElement, quietButton, setChildren } from "./dom.js";
import { episodeView } from "./episode.js";
import { language, setLanguage, t } from "./language.js";
import { listView } from "./list.js";
import { clearWarning, showError, showHelp, showWarning } from "./overlays.js";
import { messageView, queueView, reportView, signInView, trainingView } from "./pages.js";

/** @import {Shortcuts, View, Viewer} from "./types.js" */

const TABS = { episodes: "/", queue: "/queue", disputes: "/?show=disputed", training: "/training", report: "/report" };

/** @type {Shortcuts} */
const GLOBAL_SHORTCUTS = { "Shift+Slash": showHelp, KeyZ: openLastSaved };

/**
 * This is null while the next view loads, so that a key never acts on a view that is not visible yet.
 * @type {View | null}
 */
let currentView = null;
let navigationCount = 0;

/** @returns {Promise<View>} */
async function viewForAddress() {
  const [, section, firstId, secondId] = location.pathname.split("/");
  if (!session.viewer) return signInView();
  if (section === "") return listView();
  if (section === "episodes" && firstId) return episodeView(firstId);
  if (section === "compare" && secondId) return compareView(firstId, secondId);
  if (section === "queue") return queueView();
  if (section === "training") return trainingView();
  if (section === "report") return reportView();
  return messageView(t("not_found"));
}

async function showView() {
  const navigation = ++navigationCount;
  const main = pageElement("main");
  currentView?.onLeave?.();
  currentView = null;
  main.inert = true;
  const view = await viewForAddress().catch((error) => messageView(error.message));
  // The user may have gone to another address while this view was loading.
  if (navigation !== navigationCount) return;
  currentView = view;
  document.title = `${view.title} · gilnun`;
  clearWarning();
  drawHeader();
  setChildren(main, view.element);
  main.inert = false;
  view.onShow?.();
}

function drawHeader() {
  const { viewer } = session;
  const current = currentTab();
  const tabs = Object.entries(TABS).map(([name, href]) =>
    h("a", { href, "aria-current": name === current && "page" }, t(`tab.${name}`)),
  );
  setChildren(
    pageElement("header"),
    h("a", { class: "brand", href: "/" }, "gilnun"),
    h("nav", {}, viewer && tabs),
    viewer && h("span", "who", viewer.name, h("span", "chip", roleName(viewer))),
    viewer && quietButton(signOut, t("sign_out")),
    h("button", { class: "quiet", id: "language", onclick: toggleLanguage }, language === "ko" ? "English" : "한국어"),
    h("button", { class: "quiet", id: "theme", onclick: toggleTheme }, t(isDark() ? "light" : "dark")),
    quietButton(showHelp, t("keys"), " ?"),
  );
}

function currentTab() {
  const section = queryParam("show") === "disputed" ? "disputes" : location.pathname.split("/")[1];
  const tab = queryParam("from") ?? section;
  return Object.hasOwn(TABS, tab) ? tab : "episodes";
}

/** @param {Viewer} viewer */
function roleName(viewer) {
  if (viewer.is_lead) return t("lead");
  return t(viewer.sees_all ? "not_blind" : "blind");
}

function signOut() {
  callApi("session", undefined, "DELETE").then(refreshSession).then(showView, showError);
}

function openLastSaved() {
  if (sessionStorage.saved) navigate(sessionStorage.saved);
}

function toggleLanguage() {
  setLanguage(language === "ko" ? "en" : "ko");
  showView();
}

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function toggleTheme() {
  const theme = isDark() ? "light" : "dark";
  localStorage.theme = theme;
  document.documentElement.dataset.theme = theme;
  drawHeader();
}

/**
 * Shortcuts use a key's position on the keyboard, which the Korean input method does not change.
 * @param {KeyboardEvent} event
 */
function onKeyDown(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const code = event.code.replace(/^Numpad(?=\d)/, "Digit").replace("NumpadEnter", "Enter");
  if (target.matches("input, textarea, select")) {
    if (code === "Escape" && !event.isComposing) target.blur();
    return;
  }
  if (target.matches("a, button, summary") && (code === "Enter" || code === "Space")) return;
  const name = event.shiftKey ? `Shift+${code}` : code;
  const handler = currentView && (currentView.shortcuts?.[name] ?? GLOBAL_SHORTCUTS[name]);
  if (!handler) return;
  event.preventDefault();
  // Holding a key down must not label one episode after another.
  if (!event.repeat || code.startsWith("Arrow")) handler();
}

/**
 * Follows the app's own links without loading the page again.
 * @param {MouseEvent} event
 */
function onClick(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
  if (!link || link.target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.blur();
  navigate(link.href);
}

/**
 * Stops a clicked button from taking the focus, so that Enter and Space still work as shortcuts.
 * @param {MouseEvent} event
 */
function onMouseDown(event) {
  const target = /** @type {Element} */ (event.target);
  if (target.closest("button, summary")) event.preventDefault();
}

async function start() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  // The token must not stay in the address bar or in the browser's history.
  history.replaceState(history.state, "", location.pathname + location.search);
  let signInError = null;
  if (token) {
    try {
      await callApi("session", { token });
    } catch (error) {
      signInError = /** @type {Error} */ (error).message;
    }
  }
  await refreshSession();
  await showView();
  showWarning(signInError);
}

addEventListener("popstate", showView);
addEventListener("hashchange", start);
addEventListener("keydown", onKeyDown);
addEventListener("click", onClick);
addEventListener("mousedown", onMouseDown);
start().catch(showError);
