// Remembers the user's language, and looks up texts in it.

import { TRANSLATIONS } from "./translations.js";

/** @type {string} */
export let language = "";

/** @param {string} chosen */
export function setLanguage(chosen) {
  language = chosen;
  localStorage.language = chosen;
  document.documentElement.lang = chosen;
}

setLanguage(localStorage.language ?? (navigator.language.startsWith("ko") ? "ko" : "en"));

/**
 * Returns a text in the user's language. An unknown key is returned as it is.
 * @param {string} key
 * @param {...(string | number)} values The values for `{0}`, `{1}` and so on.
 */
export function t(key, ...values) {
  const text = TRANSLATIONS[key]?.[language === "ko" ? 1 : 0];
  return text?.replace(/\{(\d)\}/g, (_, index) => String(values[index])) ?? key;
}

/**
 * Lists the values in a group of texts, each with its text. For example, `ruling.pass` gives `["pass", "통과"]`.
 * @param {string} group
 */
export function translatedValues(group) {
  const prefix = `${group}.`;
  const keys = Object.keys(TRANSLATIONS).filter((key) => key.startsWith(prefix));
  return keys.map((key) => [key.slice(prefix.length), t(key)]);
}
