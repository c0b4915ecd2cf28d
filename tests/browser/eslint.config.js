// Run from the repository's root, so that it reaches the page's modules too.
import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Keys must stay text: use dom.js." }))],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
