// Helpers that every page uses.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const formatNumber = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Strings become text nodes, so a feed's text is never parsed as HTML. Falsy children are omitted. */
function createNode(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** The second click of a double-click would act on whatever the first one has put in its place. */
const ignoreRepeatedClick = (action) => (event) => void (event.detail > 1 || action());
const createButton = (label, action, properties) =>
  createNode("button", { onclick: ignoreRepeatedClick(action), ...properties }, label);
const createRow = (...cells) =>
  createNode("tr", {}, ...cells.map((cell) => (cell instanceof Node ? cell : createNode("td", {}, cell))));

/** Show `text` in `node`, or hide the node if `text` is empty. */
function setMessage(node, text) {
  Object.assign(node, { textContent: text, hidden: !text });
}

/** Replace the children of `parent`, and move the focus to the new node with the same `name`. */
function replaceKeepingFocus(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...children.filter(Boolean));
  if (!focused) return;
  const successor = [...parent.querySelectorAll("button:enabled")].find((button) => button.name === focused.name);
  (successor ?? parent.closest("[tabindex]"))?.focus({ preventScroll: true });
}
