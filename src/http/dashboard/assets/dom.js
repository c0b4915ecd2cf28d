// Builds and updates the page. Text only ever becomes text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== false && child != null);

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {string} name A tag and its classes: `td.number.quiet`. @param {Attributes} attributes @param {Child[]} children */
export function html(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return fill(document.createElement(tag), { ...attributes, class: names || false }, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** An element of index.html. @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** An input or a select of index.html. @param {string} selector */
export const field = (selector) => /** @type {HTMLInputElement} */ (find(selector));

/** @param {Node} parent @param {Node[]} wanted */
function reconcile(parent, wanted) {
  const held = [...parent.childNodes];
  wanted.forEach((next, index) => {
    const node = held[index];
    if (!node) parent.appendChild(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node instanceof Element && next instanceof Element) {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      reconcile(node, [...next.childNodes]);
    } else if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
  });
  for (const node of held.slice(wanted.length)) node.remove();
}

/**
 * Changes only what differs, so that focus, selection and scrolling outlive a refresh.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const focused = parent.querySelector("td a:focus")?.getAttribute("href");
  reconcile(parent, [...fill(document.createElement("div"), {}, children).childNodes]);
  // A key that changed rank takes the focus with it.
  if (focused) [...parent.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/** Shows `text`, or hides the element if there is none. @param {HTMLElement} element @param {string} text */
export function say(element, text) {
  update(element, text);
  element.hidden = !text;
}

/** @param {HTMLInputElement} select @param {string[][]} options Values and labels. @param {string} chosen */
export function offer(select, options, chosen) {
  update(select, ...options.map(([value, label]) => html("option", { value }, label)));
  if (select.value !== chosen) select.value = chosen;
}

/** @param {string[][]} columns Titles and classes. @param {Child[][]} rows */
export function table(columns, rows) {
  const head = columns.map(([title, kind]) => html("th", { scope: "col", class: kind }, title));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell, index) => html("td", { class: columns[index][1] }, cell))));
  return html("table", {}, html("thead", {}, html("tr", {}, ...head)), html("tbody", {}, ...body));
}

/** @param {string} title @param {string} remark @param {Child[]} children */
export const card = (title, remark, ...children) =>
  html("article.card", {}, html("header", {}, html("h3", {}, title), html("span.quiet", {}, remark)), ...children);

/** @param {Child[][]} pairs Labels and values. */
export const facts = (pairs) =>
  html("dl.facts", {}, ...pairs.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value))));
