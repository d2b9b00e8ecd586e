// Finds what a person sees as one table: a table element, several that are joined, an ARIA grid, or aligned boxes.

import { allElements, childElementsOf, childrenOf, isRendered, nearest, oneLine, parentOf } from "./dom.js";
import { overlap, selfAndAncestors, siblingOf, styleOf } from "./dom.js";
import { isShown } from "./text.js";
import { hasUnloadedRows } from "./virtual_lists.js";

/**
 * @typedef {object} Table
 * @property {Element[][]} rows a merged cell is in each row and column that it spans, so that a row can be read alone
 * @property {Element[]} parts the elements whose text the table gives
 * @property {Element | null} [caption]
 * @property {boolean} [lacksRows] whether the page has loaded only some of its rows
 * @property {boolean} [lacksColumns]
 */

const GRIDS = "[role=grid], [role=table], [role=treegrid]";
const GRID_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";
const MAX_SPAN = 30;
const MAX_COLUMNS = 200;
// A grid with fixed rows and columns consists of up to this many tables.
const MAX_PARTS = 9;
const MAX_HEADER_ROWS = 3;
// Edges that are no more pixels apart than this are in line.
const ALIGNED_WITHIN = 3;
const MIN_BOX_ROWS = 3;
const MAX_BOX_CHARS = 200;

/**
 * @param {Element} root
 * @returns {Map<Element, Table>} the table that each element is a part of
 */
export function findTables(root) {
  /** @type {Table[]} */
  const pieces = [];
  /** @type {Table[]} */
  const others = [];
  /** @param {Element} element */
  const visit = (element) => {
    if (!isShown(element)) return;
    if (element instanceof HTMLTableElement && !isLayoutTable(element)) return void pieces.push(nativeTable(element));
    const table = ariaGrid(element) ?? alignedRows(element) ?? cssGrid(element);
    if (table) others.push(table);
    else childElementsOf(element).forEach(visit);
  };
  visit(root);
  const joined = [withCopyOnTop, withBodyBelow, withColumnsBeside].reduce(
    joinNeighbours,
    pieces.filter(({ rows }) => rows.flat().length > 0),
  );
  joined.filter(({ parts }) => parts.length > 1).forEach(dropFillerColumns);
  const tables = [...joined, ...others].filter(({ rows }) => rows.length > 1 && rows.some((row) => row.length > 1));
  tables.forEach(noteWhatIsNotLoaded);
  return new Map(tables.flatMap((table) => table.parts.map((part) => [part, table])));
}

/**
 * Older sites lay whole pages out in tables, which read better as plain blocks. Nor can a cell hold a text's lines.
 * @param {HTMLTableElement} element
 */
function isLayoutTable(element) {
  const hasLines = [...element.querySelectorAll("textarea")].some((field) => field.value.includes("\n"));
  return hasLines || !!element.querySelector(":scope > tbody :is(table, iframe:not([aria-hidden=true]))");
}

/**
 * @param {HTMLTableElement} element
 * @returns {Table}
 */
function nativeTable(element) {
  /** @param {Element} part */
  const isDrawn = (part) => selfAndAncestors(part).slice(0, 2).every(isShown);
  // Grid libraries add a row without height, which only sets the columns' widths.
  /** @param {HTMLTableRowElement} row */
  const isSpacer = (row) => row.checkVisibility() && row.offsetHeight < 2 && element.offsetHeight > 0;
  const drawnRows = [...element.rows].filter((row) => isDrawn(row) && !isSpacer(row));
  /** @type {Element[][]} */
  const rows = drawnRows.map(() => []);
  for (const [top, row] of drawnRows.entries()) {
    let column = 0;
    for (const cell of [...row.cells].filter(isDrawn)) {
      while (rows[top][column]) column++;
      for (const spanned of rows.slice(top, top + (cell.rowSpan || rows.length))) {
        for (let step = 0; step < Math.min(cell.colSpan, MAX_SPAN); step++) spanned[column + step] = cell;
      }
    }
  }
  return { rows, parts: [element], caption: element.caption };
}

/**
 * @param {Table[]} tables
 * @param {(first: Table, second: Table) => Element[][] | null} joinRows
 * @returns {Table[]} the same tables, where those that continue each other, in either order, have become one
 */
function joinNeighbours(tables, joinRows) {
  /** @type {Table[]} */
  const joined = [];
  for (const table of tables) {
    /** @type {(earlier: Table, first: Table, second: Table) => boolean} */
    const join = (earlier, first, second) => {
      const rows = joinRows(first, second);
      if (rows) Object.assign(earlier, { rows, parts: [...first.parts, ...second.parts] });
      return !!rows;
    };
    const nearby = joined.slice(-MAX_PARTS).reverse();
    const isJoined = nearby.some((earlier) => join(earlier, earlier, table) || join(earlier, table, earlier));
    if (!isJoined) joined.push(table);
  }
  return joined;
}

/**
 * The parts of a grid have columns that only fill a gap.
 * @param {Table} table
 */
function dropFillerColumns(table) {
  /** @param {Element | undefined} cell */
  const isEmpty = (cell) => !cell?.textContent?.trim() && !cell?.querySelector("input, img, [class]");
  const isFiller = table.rows[0].map((_, column) => table.rows.every((row) => isEmpty(row[column])));
  table.rows = table.rows.map((row) => Array.from(row).filter((_, column) => !isFiller[column]));
}

/**
 * @param {Element} part
 * @returns {Element | undefined} the nearest area that clips it, unless that has other tables too
 */
function frameOf(part) {
  const clipping = selfAndAncestors(parentOf(part)).slice(0, 4);
  const frame = clipping.find((each) => styleOf(each).overflow !== "visible" && !each.matches("html, body"));
  return frame && frame.querySelectorAll("table").length <= 1 ? frame : undefined;
}

/** @param {Element} part */
function frameBoxOf(part) {
  return (frameOf(part) ?? part).getBoundingClientRect();
}

/**
 * A spreadsheet lays copies of its first rows and columns over itself, and may hide the originals.
 * @param {Table} sheet
 * @param {Table} copy
 */
function withCopyOnTop(sheet, copy) {
  if (!overlap(sheet.parts[0].getBoundingClientRect(), copy.parts[0].getBoundingClientRect())) return null;
  const isCopy = copy.rows.every((row, top) =>
    row.every((cell, column) => cell.textContent === sheet.rows[top]?.[column]?.textContent),
  );
  return isCopy ? sheet.rows.map((row, top) => row.map((cell, column) => copy.rows[top]?.[column] ?? cell)) : null;
}

/**
 * A header that stays in place is a table of its own, right above the one that scrolls.
 * @param {Table} header
 * @param {Table} body
 */
function withBodyBelow(header, body) {
  /** @param {Table} table */
  const isHeader = ({ rows }) => rows.flat().every((cell) => cell.matches("th, thead *"));
  const width = body.rows[0].length;
  // The header may have an empty cell over the scrollbar.
  const hasSameColumns = header.rows.every((row) => row.length >= width && !row[width + 1] && !row[width]?.textContent);
  const isFixedRows = header.rows.length <= (frameOf(header.parts[0]) ? MAX_HEADER_ROWS : 1);
  if (!hasSameColumns || !(isHeader(header) || isFixedRows)) return null;
  if (isHeader({ ...body, rows: body.rows.slice(0, 1) })) return null;
  const above = frameBoxOf(header.parts[0]);
  const below = frameBoxOf(body.parts[0]);
  const touches = Math.abs(below.top - above.bottom) < 20 && Math.abs(below.left - above.left) < 20;
  return touches ? [...header.rows.map((row) => row.slice(0, width)), ...body.rows] : null;
}

/**
 * Columns that stay in place are a table of their own, right beside the one that scrolls.
 * @param {Table} left
 * @param {Table} right
 */
function withColumnsBeside(left, right) {
  /** @param {Element[]} row */
  const bottomOf = (row) => row.at(-1)?.getBoundingClientRect().bottom ?? NaN;
  const hasSameRows =
    left.rows.length === right.rows.length &&
    left.rows.every((row, index) => Math.abs(bottomOf(row) - bottomOf(right.rows[index])) <= ALIGNED_WITHIN);
  // The fixed part often hides its scrollbar under the other.
  const gap = frameBoxOf(right.parts[0]).left - Math.max(...left.parts.map((part) => frameBoxOf(part).right));
  const touches = gap <= ALIGNED_WITHIN && gap > -20;
  return hasSameRows && touches ? left.rows.map((row, index) => [...row, ...right.rows[index]]) : null;
}

/**
 * @param {Element | undefined} element
 * @param {string} attribute
 * @returns {number} its value, or 0 if there is none
 */
function numberIn(element, attribute) {
  return Math.trunc(Number(element?.getAttribute(attribute))) || 0;
}

/**
 * A grid keeps its rows in any order, and its fixed columns in rows of their own.
 * @param {Element} element
 * @returns {Table | null}
 */
function ariaGrid(element) {
  if (!element.matches(GRIDS) || element.matches("table") || element.querySelector("table")) return null;
  /** @param {Element} each */
  const isOwnCell = (each) => each.matches(GRID_CELLS) && !nearest(parentOf(each), GRID_CELLS) && isRendered(each);
  const cells = [...allElements(element)].filter(isOwnCell);
  const isNumbered = cells.every((cell) => numberIn(nearest(cell, "[aria-rowindex]"), "aria-rowindex"));
  /** @param {Element} cell */
  const placeOf = (cell) => {
    if (isNumbered) return numberIn(nearest(cell, "[aria-rowindex]"), "aria-rowindex");
    const row = nearest(cell, "[role=row]");
    const { top } = (row?.checkVisibility() ? row : cell).getBoundingClientRect();
    // Rows that have been scrolled out of sight lie above the header.
    return Math.round(top) - (cell.matches("[role=columnheader]") ? 1e9 : 0);
  };
  const rows = groupedBy(cells, placeOf);
  const hasColumnNumbers = cells.every((cell) => numberIn(cell, "aria-colindex") > 0);
  return { rows: hasColumnNumbers ? inNumberedColumns(rows) : rows, parts: cells };
}

/**
 * @param {Element[]} cells
 * @param {(cell: Element) => number} placeOf
 * @returns {Element[][]} the cells that share a place, from the top down and from left to right
 */
function groupedBy(cells, placeOf) {
  /** @type {Map<number, Element[]>} */
  const rows = new Map();
  for (const cell of cells) {
    const place = placeOf(cell);
    if (!rows.get(place)?.push(cell)) rows.set(place, [cell]);
  }
  const inOrder = [...rows].sort(([a], [b]) => a - b).map(([, row]) => row);
  return inOrder.map((row) => row.sort((a, b) => leftOf(a) - leftOf(b)));
}

/** @param {Element} element */
function leftOf(element) {
  return element.getBoundingClientRect().left;
}

/** @param {Element[][]} rows */
function inNumberedColumns(rows) {
  const numbers = [...new Set(rows.flat().map((cell) => numberIn(cell, "aria-colindex")))].sort((a, b) => a - b);
  /** @type {(cell: Element, number: number) => boolean} */
  const covers = (cell, number) => {
    const first = numberIn(cell, "aria-colindex");
    return number >= first && number < first + (numberIn(cell, "aria-colspan") || 1);
  };
  return rows.map((row) => {
    /** @type {Element[]} */
    const placed = [];
    for (const [column, number] of numbers.slice(0, MAX_COLUMNS).entries()) {
      const cell = row.find((each) => covers(each, number));
      if (cell) placed[column] = cell;
    }
    return placed;
  });
}

/**
 * @param {Element[]} cells
 * @param {Element[]} model
 * @returns {boolean} whether the cells stand side by side, each in line with one of the model's
 */
function isRowLike(cells, model) {
  /** @type {(cell: Element, column: number) => boolean} */
  const fits = (cell, column) =>
    styleOf(cell).display !== "inline" &&
    Math.abs(leftOf(cell) - leftOf(model[column])) <= ALIGNED_WITHIN &&
    (column === 0 || leftOf(cell) > leftOf(cells[column - 1]));
  return cells.length === model.length && cells.every(fits) && cells.every(isCellLike);
}

/** @param {Element} element */
function isCellLike(element) {
  const isShort = oneLine(element.textContent, MAX_BOX_CHARS).length <= MAX_BOX_CHARS;
  return isShort && !element.querySelector("h1, h2, h3, h4, h5, h6, ul, table, iframe, textarea");
}

/**
 * @param {Element} element
 * @returns {Table | null} a table, if its children are rows of boxes that stand in columns
 */
function alignedRows(element) {
  if (element.childElementCount < MIN_BOX_ROWS || element.matches("table, table > *")) return null;
  const children = childElementsOf(element).filter((child) => child.textContent?.trim() && isRendered(child));
  const rows = children.map(cellsOf);
  // Two columns are more often a picture beside a text, or a label beside a field.
  const fewestColumns = styleOf(element).display.includes("table") ? 2 : 3;
  if (rows.length < MIN_BOX_ROWS || rows[0].length < fewestColumns) return null;
  if (!rows.every((row) => isRowLike(row, rows[0])) || children.some(hasOwnWords)) return null;
  rows.sort((a, b) => a[0].getBoundingClientRect().top - b[0].getBoundingClientRect().top);
  const header = headerAbove(element, rows[0]);
  if (header) rows.unshift(header);
  return { rows, parts: rows.flat() };
}

/**
 * @param {Element} row
 * @returns {Element[]} its children, or those of the wrapper that is its only child
 */
function cellsOf(row) {
  const cells = childElementsOf(row).filter(isRendered);
  return cells.length === 1 && !cells[0].matches("a") ? cellsOf(cells[0]) : cells;
}

/**
 * A row that is a link, or that has text between its cells, would lose that in a table.
 * @param {Element} row
 */
function hasOwnWords(row) {
  return row.matches("a") || childrenOf(row).some((node) => node instanceof Text && node.data.trim());
}

/**
 * @param {Element} body
 * @param {Element[]} model a row of the body
 */
function headerAbove(body, model) {
  for (const wrapper of selfAndAncestors(body).slice(0, 3)) {
    const before = siblingOf(wrapper, "previousElementSibling");
    if (before instanceof Element && isRowLike(cellsOf(before), model)) return cellsOf(before);
  }
  return null;
}

/**
 * @param {Element} element
 * @returns {Table | null} a table, if it is a CSS grid of short texts
 */
function cssGrid(element) {
  if (!styleOf(element).display.endsWith("grid")) return null;
  /** @type {(parent: Element) => Element[]} */
  const itemsOf = (parent) =>
    childElementsOf(parent).flatMap((child) => (styleOf(child).display === "contents" ? itemsOf(child) : child));
  const cells = itemsOf(element).filter(isRendered);
  const isOfTexts = cells.every((cell) => cell.childElementCount < 2) && cells.some((cell) => !cell.childElementCount);
  if (!isOfTexts) return null;
  const rows = groupedBy(cells, (cell) => Math.round(cell.getBoundingClientRect().top));
  return rows.length > 1 && rows.every((row) => isRowLike(row, rows[0])) ? { rows, parts: cells } : null;
}

/** @param {Table} table */
function noteWhatIsNotLoaded(table) {
  const lastCell = table.rows.at(-1)?.at(-1) ?? null;
  const grid = nearest(lastCell, GRIDS) ?? nearest(lastCell, "table");
  const rowCount = numberIn(grid, "aria-rowcount");
  const around = selfAndAncestors(lastCell).slice(1, 9);
  table.lacksRows = rowCount < 0 || rowCount > table.rows.length || around.some(hasUnloadedRows);
  table.lacksColumns = table.rows.every((row) => row.length < numberIn(grid, "aria-colcount"));
}
