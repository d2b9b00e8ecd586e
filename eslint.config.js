import js from "@eslint/js";
import globals from "globals";

const TREE_PROPERTIES = `parentNode parentElement childNodes firstChild lastChild firstElementChild lastElementChild
  previousSibling nextSibling previousElementSibling nextElementSibling activeElement`.split(/\s+/);

export default [
  { ignores: ["target/", "traces/"] },
  js.configs.recommended,
  { files: ["src/**/*.js", "tasks/**/*.js", "tests/**/*.js"], languageOptions: { globals: globals.browser } },
  {
    // A form that did not come through dom.js is not guarded, so a page's field names could break the script.
    files: ["src/env/browser/page/scripts/*.js"],
    ignores: ["src/env/browser/page/scripts/dom.js"],
    rules: {
      "no-restricted-globals": ["error", { name: "getComputedStyle", message: "Use styleOf." }],
      "no-restricted-properties": [
        "error",
        ...TREE_PROPERTIES.map((property) => ({ property, message: "Use dom.js." })),
      ],
    },
  },
];
