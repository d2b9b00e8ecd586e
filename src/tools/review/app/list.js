// Shows the list of episodes with its filters. The list updates itself while a run is in progress.

import { navigate, queryParam, updateQuery, withQuery } from "./address.js";
import { callApi, session } from "./api.js";
import { disputedChip, labelChip, modeTitle, verdictChip } from "./chips.js";
import { h, joinWithDots, kbd, setChildren } from "./dom.js";
import { t, translatedValues } from "./language.js";
import { clearWarning, showError } from "./overlays.js";

/** @import {EpisodeList, EpisodeRow, Shortcuts, View} from "./types.js" */

const POLL_INTERVAL_MS = 3000;
const COLUMNS = ["task", "filter.outcome", "steps", "verdict_column", "people_column"];

/** @returns {Promise<EpisodeList>} */
const fetchList = () => callApi(`episodes${location.search}`);

/** @returns {Promise<View>} */
export async function listView() {
  return new ListView(await fetchList());
}

/** @implements {View} */
class ListView {
  title = t("tab.episodes");
  /** @type {string | undefined} */
  selectedId = sessionStorage.opened;
  requestCount = 0;
  pollTimer = 0;
  hasLeft = false;
  filters = h("div", "selects");
  tableBody = h("tbody");
  footer = h("footer");

  /** @type {Shortcuts} */
  shortcuts = {
    ArrowDown: () => this.moveSelection(1),
    ArrowUp: () => this.moveSelection(-1),
    KeyJ: () => this.moveSelection(1),
    KeyK: () => this.moveSelection(-1),
    Enter: () => this.openSelected(),
    ArrowRight: () => this.turnPage(1),
    ArrowLeft: () => this.turnPage(-1),
    Slash: () => this.searchInput.select(),
    KeyQ: () => navigate("/queue"),
  };

  /** @param {EpisodeList} list */
  constructor(list) {
    this.list = list;
    this.searchInput = this.createSearchInput();
    const headers = COLUMNS.map((name) => h("th", name === "steps" ? "number" : "", t(name)));
    this.scrollArea = h("div", "rows", h("table", {}, h("thead", {}, h("tr", {}, headers)), this.tableBody));
    const startButton = h("a", { class: "button primary", href: "/queue" }, t("start_labelling"), kbd("Q"));
    const toolbar = h("div", "filters", this.searchInput, startButton, this.filters);
    this.element = h("section", "list", toolbar, this.scrollArea, this.footer);
    this.draw();
  }

  onShow() {
    this.highlightSelected()?.scrollIntoView({ block: "center" });
    this.pollTimer = setInterval(() => {
      if (!document.hidden) this.reload({ alwaysDraw: false });
    }, POLL_INTERVAL_MS);
  }

  onLeave() {
    clearInterval(this.pollTimer);
    this.hasLeft = true;
  }

  createSearchInput() {
    const input = h("input", {
      type: "search",
      id: "search",
      placeholder: `${t("search")}  ( / )`,
      "aria-label": t("search"),
      value: queryParam("q"),
    });
    input.addEventListener("input", () => this.changeQuery({ q: input.value }));
    input.addEventListener("keydown", (event) => {
      if (!["Enter", "ArrowDown"].includes(event.code) || event.isComposing) return;
      event.stopPropagation();
      input.blur();
      this.moveSelection(0);
    });
    return input;
  }

  /**
   * Returns null if the filter offers no real choice.
   * @param {string} name
   * @param {string[][]} values Each value, with its text.
   */
  createFilter(name, values) {
    if (values.length < (name === "run" ? 2 : 1)) return null;
    const title = t(`filter.${name}`);
    const chosen = queryParam(name) ?? "";
    const options = [["", title], ...values].map(([value, text]) =>
      h("option", { value, selected: value === chosen }, text),
    );
    const select = h("select", { name, "aria-label": title, class: chosen ? "set" : null }, options);
    select.addEventListener("change", () => {
      select.classList.toggle("set", !!select.value);
      this.changeQuery({ [name]: select.value });
    });
    return select;
  }

  /** @param {Record<string, string | number | null>} changes */
  changeQuery(changes) {
    updateQuery({ page: null, ...changes });
    return this.reload({ alwaysDraw: true });
  }

  /** @param {{alwaysDraw: boolean}} options Without `alwaysDraw`, a list that has not changed is not drawn again. */
  async reload({ alwaysDraw }) {
    const request = ++this.requestCount;
    let list;
    try {
      list = await fetchList();
    } catch (error) {
      return showError(error);
    }
    clearWarning();
    const isOutdated = this.hasLeft || request !== this.requestCount;
    if (isOutdated || (!alwaysDraw && JSON.stringify(list) === JSON.stringify(this.list))) return;
    this.list = list;
    this.draw();
  }

  draw() {
    // Replacing the filters would close a menu that the user has opened.
    if (!this.filters.contains(document.activeElement)) {
      const filters = Object.entries(filterValues(this.list));
      setChildren(
        this.filters,
        filters.map(([name, values]) => this.createFilter(name, values)),
      );
    }
    setChildren(this.tableBody, this.list.rows.length ? this.list.rows.map(tableRow) : emptyRow());
    this.drawFooter();
    this.highlightSelected();
  }

  drawFooter() {
    const { found, finished, planned, page, pages } = this.list;
    const hasFilters = [...new URLSearchParams(location.search).keys()].some((name) => name !== "page");
    /** @type {(offset: number, text: string) => HTMLElement} */
    const pageButton = (offset, text) => {
      const disabled = page + offset < 0 || page + offset >= pages;
      return h("button", { disabled, onclick: () => this.turnPage(offset) }, text);
    };
    setChildren(
      this.footer,
      h("span", { id: "count" }, t("found", found, finished)),
      planned > finished && h("span", "faint", t("unfinished", planned - finished)),
      hasFilters && h("a", { href: "/" }, t("clear")),
      pages > 1 && h("span", "pager", pageButton(-1, "←"), `${page + 1} / ${pages}`, pageButton(1, "→")),
    );
  }

  /** Marks the selected row, and returns it. */
  highlightSelected() {
    for (const row of this.tableBody.rows) {
      row.ariaSelected = String(!!this.selectedId && row.dataset.id === this.selectedId);
    }
    return this.tableBody.querySelector("[aria-selected=true]");
  }

  /**
   * If no row is selected, this selects the first one.
   * @param {number} offset
   */
  moveSelection(offset) {
    const { rows } = this.list;
    const current = rows.findIndex((row) => row.id === this.selectedId);
    const next = current < 0 ? 0 : Math.max(0, Math.min(rows.length - 1, current + offset));
    this.selectedId = rows[next]?.id;
    this.highlightSelected()?.scrollIntoView({ block: "nearest" });
  }

  openSelected() {
    this.moveSelection(0);
    if (this.selectedId) navigate(withQuery(`/episodes/${this.selectedId}`));
  }

  /** @param {number} offset */
  async turnPage(offset) {
    await this.changeQuery({ page: Math.max(0, this.list.page + offset) || null });
    this.scrollArea.scrollTo(0, 0);
  }
}

/**
 * Returns the values of each filter, with their texts.
 * @param {EpisodeList} list
 */
function filterValues({ choices }) {
  /** @param {string} name */
  const fromServer = (name) => {
    const values = new Set(choices[name]);
    const chosen = queryParam(name);
    if (chosen !== null) values.add(chosen);
    return [...values].map((value) => [value, value]);
  };
  const modes = session.modes.map(({ code }) => [code, modeTitle(code)]);
  return {
    show: translatedValues("show"),
    outcome: translatedValues("outcome"),
    verdict: translatedValues("ruling"),
    mode: modes,
    people: translatedValues("label"),
    people_mode: modes,
    level: fromServer("level"),
    type: fromServer("type"),
    site: fromServer("site"),
    run: fromServer("run"),
  };
}

/** @param {EpisodeRow} row */
function tableRow(row) {
  const facts = [
    row.task,
    row.repeat > 1 && t("repeat", row.repeat),
    row.site,
    row.level,
    row.known?.run,
    row.is_replay && t("replay"),
  ];
  const link = h(
    "a",
    { href: withQuery(`/episodes/${row.id}`) },
    h("span", "instruction", row.instruction),
    h("small", {}, joinWithDots(facts)),
  );
  const verdict = row.known
    ? verdictChip(row.known.ruling, row.known.mode)
    : h("span", { class: "faint", title: t("withheld_about") }, t("withheld"));
  return h(
    "tr",
    { "data-id": row.id },
    h("td", "wide", link),
    h("td", {}, t(`outcome.${row.outcome}`)),
    h("td", "number", row.steps),
    h("td", {}, verdict),
    h("td", "labels", labelChips(row)),
  );
}

function emptyRow() {
  const text = t(queryParam("show") === "disputed" ? "no_disputes" : "nothing_found");
  return h("tr", {}, h("td", { colspan: COLUMNS.length, class: "empty" }, text));
}

/** @param {EpisodeRow} row */
function labelChips({ known, mine, labelled_by }) {
  if (!known) return labelled_by > 0 && h("span", "faint", t("labelled_by", labelled_by));
  const adjudication = known.adjudicated && known.settled;
  const showsNames = known.labels.length > 1 || !mine;
  const chips = adjudication
    ? [labelChip(adjudication, t("show.adjudicated"))]
    : known.labels.map((label) => labelChip(label, showsNames ? label.annotator : ""));
  return [known.disputed && disputedChip(), ...chips];
}
