// The list of episodes, with its filters. It follows a run that is still going.

import { address, field, go, note } from "./address.js";
import { labelChip, modeName, verdictChip } from "./chips.js";
import { fill, h, kbd } from "./dom.js";
import { warn } from "./overlays.js";
import { ask, session } from "./server.js";
import { t } from "./words.js";

/** @import {List, Row, View} from "./shapes.js" */

const FOLLOW_MS = 3000;
const WORDED = {
  show: ["unlabelled", "not_mine", "mine", "disputed", "adjudicated", "overturned"],
  outcome: ["answered", "gave_up", "limit", "blocked", "unreachable", "error"],
  ruling: ["pass", "fail", "lost", "unjudged"],
  call: ["success", "failure", "not_executable"],
};

/**
 * @param {List} list
 * @returns {[string, string[][]][]} each filter's name, and its values with their wording
 */
function filters({ choices }) {
  /** @param {keyof typeof WORDED} kind */
  const worded = (kind) => WORDED[kind].map((value) => [value, t(`${kind}.${value}`)]);
  /** @param {string} name */
  const found = (name) => [...new Set([...choices[name], field(name) ?? []].flat())].map((value) => [value, value]);
  const modes = session.modes.map(({ code }) => [code, `${code} ${modeName(code)}`]);
  return [
    ["show", worded("show")], ["outcome", worded("outcome")], ["verdict", worded("ruling")], ["mode", modes],
    ["people", worded("call")], ["people_mode", modes],
    ["level", found("level")], ["type", found("type")], ["site", found("site")], ["run", found("run")],
  ];
}

/** @param {Row} row */
function people({ known, mine, labelled_by }) {
  if (!known) return labelled_by > 0 && h("span", "faint", t("labelled_by", labelled_by));
  const settled = known.adjudicated && known.settled;
  const labels = settled ? [labelChip(settled, t("show.adjudicated"))] : known.labels.map((label) => labelChip(label, known.labels.length > 1 || !mine ? label.annotator : ""));
  return [known.disputed && h("span", "chip disputed", t("show.disputed")), ...labels];
}

/** @param {Row} row */
function tableRow(row) {
  const href = address(`/episodes/${row.id}`);
  const about = [row.task, row.repeat > 1 && t("repeat", row.repeat), row.site, row.level, row.known?.run, row.is_replay && t("replay")];
  return h(
    "tr",
    { "data-id": row.id },
    h("td", "wide", h("a", { href }, h("span", "instruction", row.instruction), h("small", {}, about.filter(Boolean).join(" · ")))),
    h("td", {}, t(`outcome.${row.outcome}`)),
    h("td", "number", row.steps),
    h("td", {}, row.known ? verdictChip(row.known.ruling, row.known.mode) : h("span", { class: "faint", title: t("withheld_about") }, t("withheld"))),
    h("td", "labels", people(row)),
  );
}

/** @returns {Promise<View>} */
export async function listView() {
  /** @type {List} */
  let list = await ask(`episodes${location.search}`);
  let [chosen, asked, timer, isGone] = [sessionStorage.opened, 0, 0, false];
  const [selects, body, foot] = [h("div", "selects"), h("tbody"), h("footer")];

  /** @param {Record<string, string | number | null>} changes */
  const change = (changes) => (note({ page: null, ...changes }), load(true));
  const search = h("input", { type: "search", id: "search", placeholder: `${t("search")}  ( / )`, "aria-label": t("search"), value: field("q") });
  search.addEventListener("input", () => change({ q: search.value }));
  search.addEventListener("keydown", (event) => ["Enter", "ArrowDown"].includes(event.code) && !event.isComposing && (event.stopPropagation(), search.blur(), move(0)));

  /** @param {boolean} isAsked the user changed something, so it is drawn even if the rows are the same */
  async function load(isAsked) {
    const mine = ++asked;
    const next = await ask(`episodes${location.search}`).then((found) => (warn(null), found), (error) => void warn(error.message));
    if (isGone || mine !== asked || !next || (!isAsked && JSON.stringify(next) === JSON.stringify(list))) return;
    list = next;
    draw();
  }

  /** @param {[string, string[][]]} filter */
  function select([name, values]) {
    const options = [["", t(`filter.${name}`)], ...values].map(([value, text]) => h("option", { value, selected: value === (field(name) ?? "") }, text));
    const element = h("select", { name, "aria-label": t(`filter.${name}`), class: field(name) && "set" }, options);
    element.addEventListener("change", () => {
      element.classList.toggle("set", !!element.value);
      change({ [name]: element.value });
    });
    return values.length > (name === "run" ? 1 : 0) && element;
  }

  function draw() {
    // One that is open would close.
    if (!selects.contains(document.activeElement)) fill(selects, filters(list).map(select));
    const nothing = h("tr", {}, h("td", { colspan: 5, class: "empty" }, t(field("show") === "disputed" ? "no_disputes" : "nothing_found")));
    fill(body, list.rows.length ? list.rows.map(tableRow) : nothing);
    /** @type {(by: number, text: string) => HTMLElement} */
    const turner = (by, text) => h("button", { disabled: list.page + by < 0 || list.page + by >= list.pages, onclick: () => turn(by) }, text);
    fill(
      foot,
      h("span", { id: "count" }, t("found", list.found, list.finished)),
      list.planned > list.finished && h("span", "faint", t("unfinished", list.planned - list.finished)),
      [...new URLSearchParams(location.search).keys()].some((name) => name !== "page") && h("a", { href: "/" }, t("clear")),
      list.pages > 1 && h("span", "pager", turner(-1, "←"), `${list.page + 1} / ${list.pages}`, turner(1, "→")),
    );
    mark();
  }

  function mark() {
    for (const row of body.rows) row.ariaSelected = String(row.dataset.id === chosen && !!chosen);
    return body.querySelector("[aria-selected=true]");
  }

  /** @param {number} by */
  function move(by) {
    const at = list.rows.findIndex((row) => row.id === chosen);
    chosen = list.rows[at < 0 ? 0 : Math.max(0, Math.min(list.rows.length - 1, at + by))]?.id;
    mark()?.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} by */
  const turn = (by) => void change({ page: Math.max(0, list.page + by) || null }).then(() => rows.scrollTo(0, 0));
  const open = () => (move(0), chosen && go(address(`/episodes/${chosen}`)));
  const heads = ["task", "filter.outcome", "steps", "verdict_column", "people_column"].map((name) => h("th", name === "steps" ? "number" : "", t(name)));
  const rows = h("div", "rows", h("table", {}, h("thead", {}, h("tr", {}, heads)), body));
  const start = h("a", { class: "button primary", href: "/queue" }, t("start_labelling"), kbd("Q"));
  draw();
  return {
    title: t("tab.episodes"),
    element: h("section", "list", h("div", "filters", search, start, selects), rows, foot),
    keys: {
      ArrowDown: () => move(1), ArrowUp: () => move(-1), KeyJ: () => move(1), KeyK: () => move(-1), Enter: open,
      ArrowRight: () => turn(1), ArrowLeft: () => turn(-1), Slash: () => search.select(), KeyQ: () => go("/queue"),
    },
    shown() {
      mark()?.scrollIntoView({ block: "center" });
      timer = setInterval(() => document.hidden || load(false), FOLLOW_MS);
    },
    leave: () => (clearInterval(timer), (isGone = true)),
  };
}
