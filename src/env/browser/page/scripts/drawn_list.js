// Finds the options of a select that a page draws itself. They are what a click on it has brought into view.

import { allElements, childrenOf, elementOf, focusedElement, guarded, handleOf, nearest, oneLine } from "./dom.js";
import { childElementsOf, parentOf, selfAndAncestors, siblingOf, styleOf, unguarded, viewport } from "./dom.js";
import { findClickPoint } from "./hit_test.js";
import { drawnBoxFor } from "./replaced_fields.js";
import { plainText } from "./text.js";

// An option is the nearest element of the first of these kinds that there is around its text.
const OPTION_KINDS = ["[role=option], [role^=menuitem], [role=treeitem]", "li, tr", "a, button, label"];
const DISABLED = "[aria-disabled=true], :disabled, [data-disabled]:not([data-disabled=false])";
const CHOSEN = "[aria-multiselectable=true] [aria-selected=true], [role$=checkbox][aria-checked=true], .checked";
const DISABLED_CLASS = /^[\w-]*(disabled|sold-?out)[\w-]*$/i;
const OPTION_GROUPS = "[role=group], [class*=group]:is(ul, li, [class*=opt], [class*=select])";
// A list that a search has emptied shows such a line in the place of an option.
const NO_MATCH = /(결과|항목|데이터|내용)[가이]? ?없|^no (results?|options?|match|data|items?)|not found/i;
const GROUP_HEADINGS =
  "[class*=group]:is([class*=label], [class*=title], [class*=header], [class*=heading]), .group-result";

/** @type {Set<Element>} the elements with text that were shown before the list opened */
let shownBefore = new Set();
/** @type {Element[]} */
let latestOptions = [];
/** @type {Element | null} the select whose list is being used */
let watchedWidget = null;
/** @type {Element | null} what had the focus before that list opened */
let focusBefore = null;

/**
 * An option that has been scrolled out of its list counts as shown, and one in a list that is folded away does not.
 * @param {Element} element
 */
function hasShownText(element) {
  if (!childrenOf(element).some((node) => node instanceof Text && node.data.trim())) return false;
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  /** @param {Element} each */
  const isFolded = (each) => {
    const { overflow, clipPath } = styleOf(each);
    const { width, height } = each.getBoundingClientRect();
    return (
      clipPath === "inset(100%)" ||
      (overflow !== "visible" && Math.min(width, height) < 3 && !each.matches("html, body"))
    );
  };
  return box.height > 2 && box.right > 0 && !selfAndAncestors(element).some(isFolded);
}

/**
 * @param {Element} widget
 * @returns {Element | undefined} the one list that lies in it or right beside it, as in a select without any markup
 */
function listNear(widget) {
  const parent = parentOf(widget);
  const scope = parent && parent.childElementCount <= 4 && !widget.querySelector("ul, ol") ? parent : widget;
  const lists = scope.querySelectorAll("ul, ol");
  return lists.length === 1 && lists[0].childElementCount > 1 && !lists[0].contains(unguarded(widget))
    ? lists[0]
    : undefined;
}

/** @param {Element} list */
function isOpen(list) {
  return [...allElements(list)].some(hasShownText);
}

/**
 * @param {Element} widget
 * @returns {boolean} whether it has a list that is closed, that floats over the page, or that it was seen to open
 */
export function hasListNear(widget) {
  const list = listNear(widget);
  if (!list) {
    const next = siblingOf(widget, "nextElementSibling");
    const isClosedPanel = next instanceof Element && next.childElementCount > 1 && !isOpen(next);
    return isClosedPanel && !!next.textContent?.trim() && !widget.matches("a, button, input");
  }
  return !isOpen(list) || isDropdown(list);
}

/**
 * @param {Element} list one that is shown
 * @returns {boolean} whether it floats over the page or was seen to open, and so is no ordinary list
 */
function isDropdown(list) {
  const floats = selfAndAncestors(list)
    .slice(0, 2)
    .some((each) => styleOf(each).position === "absolute");
  return floats || latestOptions.some((option) => list.contains(unguarded(option)));
}

/**
 * The choices of a select that takes several are a list too, but they stand side by side.
 * @param {Element} list
 */
function isColumn(list) {
  const [first, second] = childElementsOf(list);
  return isAbove(first, second) && first.getBoundingClientRect().width > list.clientWidth / 2;
}

/**
 * @param {Element} widget
 * @returns {Element | undefined} the layer that holds its options, if that is open already
 */
function openListOf(widget) {
  const around = nearest(widget, "[role=listbox]");
  const small = selfAndAncestors(widget)
    .slice(0, 5)
    .filter((each) => each.clientHeight < 100);
  const root = small.at(-1) ?? widget;
  const owners = [...small, ...root.querySelectorAll("[aria-expanded=true]")];
  const expanded = owners.filter((each) => each.matches("[aria-expanded=true]") && isSameWidget(each, widget));
  const ids = [...expanded, widget].flatMap((each) => [
    each.getAttribute("aria-controls"),
    each.getAttribute("aria-owns"),
  ]);
  const list = around ?? ids.map((id) => guarded(document.getElementById(id ?? ""))).find(Boolean);
  if (!list?.checkVisibility()) {
    const near = listNear(widget);
    const isNearOpen = near && isOpen(near) && isColumn(near) && (isDropdown(near) || widget.contains(near));
    return isNearOpen ? near : floatingListAt(small);
  }
  // A virtual list has one copy for screen readers, and another beside it for the eye.
  const layer = list.getBoundingClientRect().height > 2 ? list : selfAndAncestors(list).slice(1, 3).at(-1);
  return layer && (around || !selfAndAncestors(widget).includes(layer)) && isOpen(layer) ? layer : undefined;
}

/**
 * @param {Element[]} boxes a select, and the small wrappers around it
 * @returns {Element | undefined} a layer of like rows that hangs from one of them. It is in them, or was seen to open.
 */
function floatingListAt(boxes) {
  const inside = boxes.length ? allElements(boxes[boxes.length - 1]) : [];
  const aroundEarlier = latestOptions.slice(-1).flatMap(selfAndAncestors);
  /** @param {Element} layer */
  const floats = (layer) => ["absolute", "fixed"].includes(styleOf(layer).position) && !boxes.includes(layer);
  /** @param {Element} each */
  const hasRows = (each) => {
    const rows = childElementsOf(each).filter((row) => [row, ...allElements(row)].some(hasShownText));
    return rows.length > 1 && rows[0].classList[0] === rows[1].classList[0] && isAbove(rows[0], rows[1]);
  };
  const layers = [...inside, ...aroundEarlier].filter(floats);
  return layers.find(
    (layer) => boxes.some((box) => hangsFrom(layer, box)) && [layer, ...allElements(layer)].some(hasRows),
  );
}

/**
 * @param {Element} upper
 * @param {Element} lower
 */
function isAbove(upper, lower) {
  return lower.getBoundingClientRect().top >= upper.getBoundingClientRect().bottom - 2;
}

/**
 * @param {Element} layer
 * @param {Element} anchor
 * @returns {boolean} whether it lies right under the anchor or right over it, in line with one of its sides
 */
function hangsFrom(layer, anchor) {
  const list = layer.getBoundingClientRect();
  const box = anchor.getBoundingClientRect();
  const gap = Math.min(Math.abs(list.top - box.bottom), Math.abs(box.top - list.bottom));
  return gap < 12 && Math.min(Math.abs(list.left - box.left), Math.abs(list.right - box.right)) < 12;
}

/**
 * @param {Element} a
 * @param {Element} b
 */
function isSameWidget(a, b) {
  const box = a.getBoundingClientRect();
  const other = b.getBoundingClientRect();
  return box.left <= other.right + 40 && box.right >= other.left - 40 && Math.abs(box.top - other.top) < 40;
}

/**
 * Notes what is shown before the select is clicked.
 * @param {string} handle
 * @returns {boolean} whether its list is open already, and needs no click
 */
export function watchForOptions(handle) {
  const widget = elementOf(handle);
  const list = widget && openListOf(widget);
  const inList = new Set(list ? allElements(list) : []);
  shownBefore = new Set([...allElements()].filter((element) => !inList.has(element) && hasShownText(element)));
  latestOptions = [];
  watchedWidget = widget;
  focusBefore = list ? null : focusedElement();
  return !!list;
}

/** @returns {boolean} whether the click has taken a list out of view */
export function hasListClosed() {
  return [...shownBefore].filter((element) => !element.isConnected || !hasShownText(element)).length > 1;
}

/**
 * @param {Element} holder an element with text
 * @returns {Element} the option that it is a part of
 */
function optionAround(holder) {
  const path = selfAndAncestors(holder);
  for (const kind of OPTION_KINDS) {
    const option = path.find((each) => each.matches(kind));
    if (option && ![option, ...allElements(option)].some((each) => shownBefore.has(each))) return option;
  }
  return path.find((each) => !styleOf(each).display.startsWith("inline")) ?? holder;
}

/**
 * @param {Element[]} options
 * @returns {string[]} the heading that each stands under, or an empty string
 */
function headingsOver(options) {
  /** @type {Map<Node | null, string>} the heading of each group, and the one over each element that has been passed */
  const headings = new Map();
  return options.map((option) => {
    const group = nearest(parentOf(option), OPTION_GROUPS);
    if (group) {
      const heading = headings.get(group) ?? group.getAttribute("aria-label") ?? plainText(group).split("\n")[0];
      headings.set(group, heading);
      return oneLine(heading, 40);
    }
    /** @type {Node | null} */
    let before = option;
    while (before instanceof Element && !headings.has(before) && !before.matches(GROUP_HEADINGS)) {
      before = siblingOf(before, "previousElementSibling");
    }
    const heading = headings.get(before) ?? (before instanceof Element ? oneLine(plainText(before), 40) : "");
    headings.set(option, heading);
    return heading;
  });
}

/** @returns the options that have come into view, and whether a field for searching them has the focus */
export function drawnOptions() {
  const holders = [...allElements()].filter((element) => !shownBefore.has(element) && hasShownText(element));
  const found = [...new Set(holders.map(optionAround))].filter((option) => !option.matches(GROUP_HEADINGS));
  // If the list marks its options, any other new text is a hint or a message.
  const marked = found.filter((option) => option.matches(OPTION_KINDS[0]));
  latestOptions = marked.length ? marked : found;
  const headings = headingsOver(latestOptions);
  const choices = choicesInHiddenSelect();
  const options = latestOptions.map((option, index) => ({
    handle: handleOf(option),
    label: oneLine(plainText(option), 300),
    group: headings[index],
    offered: !option.matches(DISABLED) && ![...option.classList].some((name) => DISABLED_CLASS.test(name)),
    chosen: isMarkedAsChosen(option) || choices.includes(oneLine(plainText(option), 300)),
  }));
  return {
    options: options.filter(({ label }) => !NO_MATCH.test(label)),
    canSearch: hasSearchFocus(),
  };
}

/** @param {Element} option */
function isMarkedAsChosen(option) {
  return option.matches(CHOSEN) || !!option.querySelector("input[type=checkbox]")?.matches(":checked");
}

/** @returns {string[]} the labels that are chosen in the real select, if it takes several */
function choicesInHiddenSelect() {
  const wrappers = selfAndAncestors(watchedWidget).slice(0, 5);
  const selects = wrappers.map((each) => each.querySelectorAll("select")).find(({ length }) => length > 0) ?? [];
  const [select] = selects;
  const isOwn = selects.length === 1 && select.multiple && wrappers.some((each) => each === drawnBoxFor(select));
  return isOwn ? Array.from(select.selectedOptions, ({ label }) => oneLine(label, 300)) : [];
}

/** A toolbar's select leaves the focus where it was, and a search must not replace the text there. */
function hasSearchFocus() {
  const focus = focusedElement();
  if (!focus?.matches(":read-write") || !watchedWidget) return false;
  const isInWidget = isSameWidget(focus, watchedWidget) && focus.clientHeight < 60;
  return isInWidget || (focus.matches("input") && focus !== focusBefore);
}

/** @returns {Element | undefined} the area in which the latest options scroll */
function listScroller() {
  /** @param {Element} element */
  const scrolls = (element) =>
    element.scrollHeight > element.clientHeight + 2 && styleOf(element).overflowY !== "visible";
  const option = latestOptions.at(-1) ?? null;
  return selfAndAncestors(option)
    .slice(1, 6)
    .find((each) => scrolls(each) && !each.matches("html, body"));
}

/**
 * A virtual list loads its other options only as it is scrolled.
 * @param {boolean} toStart whether to go to its start, and not down by its height
 * @returns {boolean} whether it moved
 */
export function scrollOptions(toStart) {
  const scroller = listScroller();
  if (!scroller) return false;
  const before = scroller.scrollTop;
  scroller.scrollTo({ top: toStart ? 0 : before + scroller.clientHeight, behavior: "instant" });
  return scroller.scrollTop !== before;
}

/**
 * @param {string} handle
 * @returns where a click reaches the option, once it has been scrolled into view
 */
export function revealOption(handle) {
  const option = elementOf(handle);
  if (!option) return null;
  option.scrollIntoView({ block: "nearest", behavior: "instant" });
  // Only the link or the label inside a row may take the click.
  const holder = [option, ...allElements(option)].find(hasShownText) ?? option;
  return (findClickPoint(holder, viewport()) ?? findClickPoint(option, viewport()))?.point ?? null;
}
