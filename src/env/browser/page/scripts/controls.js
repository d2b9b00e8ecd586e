// Decides which of the elements on screen a person would click.

import { roleOf } from "./describe.js";
import { childElementsOf, guarded, isFrame, oneLine, overlap, parentOf, selfAndAncestors, styleOf } from "./dom.js";
import { fieldReplacedBy } from "./replaced_fields.js";
import { plainText } from "./text.js";

/** @import {Rect} from "./dom.js" */

/**
 * @typedef {object} Listeners
 * @property {Set<Element>} elements those that listen for clicks
 * @property {{root: ParentNode, selector: string}[]} delegations what listeners look for among the elements inside
 * @property {boolean} pageListens whether the document or the window listens
 */

const HANDLERS = "[onclick], [onmousedown], [onmouseup], [ondblclick], [draggable=true]";
const SORTING_HEADERS = ":is(th, [role=columnheader]):is([aria-sort], [class*=sortable]):not([class*=unsortable])";
const CLICK_CURSOR = /^(pointer|grab|move|ew-resize|zoom-in)$/;
// A listener that serves many items reads from such an attribute which of them was clicked.
const ITEM_DATA = /^data-(id|idx|index|no|seq|key|code|value|val|date|day|url|href|link|action|tab|target)$/;
const DRAWN_CHECKBOXES = "span[class*=checkbox]:empty:not(label *, input ~ *)";
const MAX_ITEM_CHARS = 150;
const MIN_UNNAMED_WIDTH = 8;

/** @type {WeakMap<CSSStyleSheet, {ruleCount: number, selectors: string[]}>} */
const hoverSelectorsBySheet = new WeakMap();

/**
 * @param {Element[]} visible
 * @param {Listeners} listeners
 * @param {Rect} clip
 * @returns {Set<Element>} the elements that their markup makes controls, and those that only scripts make clickable
 */
export function controlsAmong(visible, listeners, clip) {
  /** @param {Element} element */
  const isHuge = (element) => {
    const box = element.getBoundingClientRect();
    return box.width * box.height > 0.6 * clip.width * clip.height + 90_000;
  };
  const marked = new Set(visible.filter((element) => roleOf(element) && !isFadedOut(element)));
  for (const editor of [...marked].filter((element) => roleOf(element) === "textbox")) {
    const replaced = fieldReplacedBy(editor);
    if (replaced) marked.delete(replaced);
  }
  const unmarked = visible.filter((element) => !roleOf(element));
  const handled = new Set([...listeners.elements, ...delegatedTo(listeners)]);
  const items = itemsOfListeners(unmarked, handled, listeners.pageListens, isHuge);
  const handOnHover = new Set(findAll(document, hoverCursorSelectors().join(", ")));
  const inviting = new Set(unmarked.filter((element) => looksClickable(element) || handOnHover.has(element)));
  /** @param {Element} element */
  const isHinted = (element) => inviting.has(element) || handled.has(element) || items.has(element);
  const hinted = unmarked.filter((element) => isHinted(element) && !isResizer(element));

  /** @type {Map<Element, Element[]>} */
  const inside = new Map(hinted.map((element) => [element, []]));
  // An area for uploads has a field that no click reaches, and opens that field's chooser itself.
  for (const control of [...marked, ...hinted].filter((each) => styleOf(each).pointerEvents !== "none")) {
    for (const ancestor of selfAndAncestors(parentOf(control))) inside.get(ancestor)?.push(control);
  }
  /** @param {Element} element */
  const isOwnControl = (element) => {
    if (element instanceof HTMLLabelElement && element.control) return false;
    if (isFadedOut(element) || isFrame(element) || isHuge(element)) return false;
    const innerControls = inside.get(element) ?? [];
    const text = element.textContent?.trim();
    const outer = selfAndAncestors(element).find((ancestor) => marked.has(ancestor));
    if (outer && isPartOf(element, outer)) return false;
    /** @param {Element} control */
    const hasSameText = (control) => control.textContent?.trim() === text;
    // A wrapper with the same text is the same control.
    if (inviting.has(element)) return !innerControls.some((control) => marked.has(control) && hasSameText(control));
    // A listener around other controls is there for their sake. But a row can have a checkbox and be clicked itself.
    const isRow = items.has(element) || element.matches("li, tr, th, [role=columnheader]");
    /** @param {Element} control */
    const isSmallPart = (control) => plainText(control).length < plainText(element).length / 3;
    return innerControls.every((control) => isRow && marked.has(control) && isSmallPart(control));
  };
  return new Set([...marked, ...hinted.filter(isOwnControl)]);
}

/**
 * A thin strip without a name is there to resize a column.
 * @param {Element} element
 */
function isResizer(element) {
  return element.getBoundingClientRect().width < MIN_UNNAMED_WIDTH && !element.textContent?.trim();
}

/**
 * What is inside a control is a part of it, except the icon that opens a branch of a tree, and a list that it has opened.
 * @param {Element} element
 * @param {Element} control
 */
function isPartOf(element, control) {
  if (control.matches("li[role=treeitem]")) return !!element.textContent?.trim();
  const hasOpenList = control.matches("[aria-expanded=true]");
  return !hasOpenList || !!overlap(element.getBoundingClientRect(), control.getBoundingClientRect());
}

/**
 * The cursor is inherited, so it counts only where it differs from the parent's: a hand on a map that can be grabbed.
 * @param {Element} element
 */
function looksClickable(element) {
  if (element.matches(HANDLERS) || element.matches(SORTING_HEADERS)) return true;
  const { cursor } = styleOf(element);
  const parent = parentOf(element);
  return CLICK_CURSOR.test(cursor) && !(parent && styleOf(parent).cursor === cursor);
}

/**
 * A see-through field over a drawn one is how sites restyle fields, so those count as visible.
 * @param {Element} element
 */
function isFadedOut(element) {
  const tested = element.matches("input, select, area") ? parentOf(element) : element;
  return !!tested?.checkVisibility() && !tested.checkVisibility({ opacityProperty: true });
}

/**
 * @param {ParentNode} root
 * @param {string} selector from the page, so it may not be valid
 * @returns {Element[]}
 */
function findAll(root, selector) {
  try {
    return selector ? Array.from(root.querySelectorAll(selector), guarded) : [];
  } catch {
    return [];
  }
}

/** @param {Listeners} listeners */
function delegatedTo({ delegations }) {
  return delegations.flatMap(({ root, selector }) => findAll(root, selector));
}

/** @returns {string[]} selectors for the elements that get a hand cursor only while the pointer is over them */
function hoverCursorSelectors() {
  /** @type {(rules: Iterable<CSSRule>) => string[]} */
  const selectorsIn = (rules) =>
    [...rules].flatMap((rule) => {
      if (rule instanceof CSSStyleRule) {
        const isHover = rule.style.cursor === "pointer" && rule.selectorText.includes(":hover");
        return isHover ? rule.selectorText.replaceAll(":hover", ":is(*)") : [];
      }
      return rule instanceof CSSGroupingRule ? selectorsIn(rule.cssRules) : [];
    });
  return [...document.styleSheets].flatMap((sheet) => {
    try {
      const ruleCount = sheet.cssRules.length;
      const known = hoverSelectorsBySheet.get(sheet);
      const selectors = known?.ruleCount === ruleCount ? known.selectors : selectorsIn(sheet.cssRules);
      hoverSelectorsBySheet.set(sheet, { ruleCount, selectors });
      return selectors;
    } catch {
      // A sheet from another site cannot be read.
      return [];
    }
  });
}

/**
 * One listener on a list, a table or a calendar usually serves all its items. A listener on the whole page, or on most
 * of it, is there for many reasons, so an item then needs an attribute that tells it from the others.
 * @param {Element[]} candidates in the order of the document
 * @param {Set<Element>} handled
 * @param {boolean} pageListens
 * @param {(element: Element) => boolean} isHuge
 * @returns {Set<Element>}
 */
function itemsOfListeners(candidates, handled, pageListens, isHuge) {
  /** @type {Set<Element>} */
  const items = new Set();
  if (!handled.size && !pageListens) return items;
  for (const element of candidates) {
    const ancestors = selfAndAncestors(parentOf(element));
    const listener = ancestors.find((ancestor) => handled.has(ancestor));
    if (listener && element.matches(DRAWN_CHECKBOXES)) items.add(element);
    const isForList = listener && !isHuge(listener) && mayServeItems(listener);
    const hasData = element.getAttributeNames().some((name) => ITEM_DATA.test(name));
    if (!(isForList || (hasData && (listener || pageListens))) || !isItem(element)) continue;
    const isInItem = ancestors.some((ancestor) => items.has(ancestor));
    if (!isInItem || element.matches("li") || isDay(element)) items.add(element);
  }
  return items;
}

/**
 * A listener on one of many rows or cards is for that one as a whole.
 * @param {Element} listener
 */
function mayServeItems(listener) {
  return listener.matches("ul, ol, table, tbody") || !(listener.matches("html, body, tr") || isRepeated(listener));
}

/** @param {Element} element */
function isItem(element) {
  const text = oneLine(element.textContent, MAX_ITEM_CHARS);
  const hasContent = text ? text.length <= MAX_ITEM_CHARS : !!element.querySelector("img");
  if (!hasContent || element.matches("thead *, th, tr:not(:has(td))") || (element.matches("td") && !isDay(element)))
    return false;
  return element.matches("li") || isRepeated(element);
}

/**
 * @param {Element} element
 * @returns {boolean} whether it is one of several siblings of the same kind
 */
function isRepeated(element) {
  const parent = parentOf(element);
  if (!parent || parent.childElementCount < 2) return false;
  /** @param {Element} sibling */
  const isAlike = (sibling) => sibling.localName === element.localName && sibling.classList[0] === element.classList[0];
  const alike = childElementsOf(parent).filter(isAlike).length;
  return alike > 2 || (alike === 2 && (element.matches("li, tr, td") || element.classList.length > 0));
}

/**
 * @param {Element} element
 * @returns {boolean} whether it is a number in a week or a month
 */
function isDay(element) {
  const siblings = parentOf(element)?.childElementCount ?? 0;
  return (siblings === 7 || siblings >= 28) && /^\d\d?(?![\d,.:])/.test(oneLine(element.textContent));
}
