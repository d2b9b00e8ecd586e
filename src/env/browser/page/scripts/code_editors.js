// Reads the text of code editors. They draw it themselves, line by line, and have no markup that says so.

import { guarded } from "./dom.js";

const CODE_EDITORS = ".CodeMirror, .cm-content, .ace_editor, .monaco-editor";
const CODE_LINES = ".CodeMirror-line, .cm-line, .ace_line, .view-line";

/** @param {Element} element */
export function isCodeEditor(element) {
  return element.matches(CODE_EDITORS) && !!element.querySelector(CODE_LINES);
}

/**
 * @param {Element} editor
 * @returns {string} the lines that it has loaded, without their numbers
 */
export function codeOf(editor) {
  const lines = Array.from(editor.querySelectorAll(CODE_LINES), guarded);
  return lines
    .filter((line) => line.checkVisibility({ visibilityProperty: true }))
    .sort((upper, lower) => upper.getBoundingClientRect().top - lower.getBoundingClientRect().top)
    .map((line) => (line.textContent ?? "").replaceAll("\u00a0", " ").replace(/[\u200b\u200c]/g, ""))
    .join("\n");
}
