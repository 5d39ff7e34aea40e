// Keyboard shortcuts. A handler that returns false leaves its key to the browser.

/** Return the product and the ad that are enlarged or have the focus. Either may be undefined. */
function getKeyTarget() {
  if ($("viewer").open) return { product: viewer.product, ad: getViewerAd() };
  const findData = (selector) => document.activeElement.closest(selector)?.dataset ?? {};
  const { key } = findData(".product");
  const product = cards.get(key)?.product;
  return { key, product, ad: product?.ads.find(({ size }) => size === findData(".ad").size) };
}

async function moveCardFocus(step) {
  const { key, ad } = getKeyTarget();
  const firstVisible = [...cards].find(([, { node }]) => node.getBoundingClientRect().top >= 0);
  await focusCard(key ? await findNeighbor(key, step) : firstVisible?.[0], ad?.size);
}

function moveAdFocus(step) {
  const figure = document.activeElement.closest(".ad");
  if (!figure) return false;
  figure[step > 0 ? "nextElementSibling" : "previousElementSibling"]?.firstChild.focus();
}

const EDITING_KEYS = {
  x: ({ product, ad }) => ad && toggleRejection(product, ad),
  X: ({ product }) => product && toggleRejection(product),
  e: ({ product }) => product && openEditor(product),
  u: undoChange,
};
const GALLERY_KEYS = {
  j: () => moveCardFocus(1),
  k: () => moveCardFocus(-1),
  ArrowLeft: () => moveAdFocus(-1),
  ArrowRight: () => moveAdFocus(1),
  "/": () => $("search").select(),
  "?": () => $("help").showModal(),
};
const VIEWER_KEYS = {
  j: () => moveViewerProduct(1),
  k: () => moveViewerProduct(-1),
  ArrowLeft: () => moveCandidate(-1),
  ArrowRight: () => moveCandidate(1),
  ArrowUp: () => moveSize(-1),
  ArrowDown: () => moveSize(1),
  Enter: () =>
    source.isEditable && document.activeElement.matches("#viewer, #candidates [aria-current=true]") && pickCandidate(),
};

document.onkeydown = (event) => {
  if (event.target.id === "search" && event.key === "Enter") return void event.target.blur();
  if (event.target.matches("input, textarea, select") || $("editor").open || $("help").open || event.altKey) return;
  // Shift decides the case, so that Caps Lock never rejects a whole product.
  let key = event.key.length > 1 ? event.key : event.key[event.shiftKey ? "toUpperCase" : "toLowerCase"]();
  if (event.ctrlKey || event.metaKey) key = key === "z" ? "u" : "";
  const isEditing = source.isEditable && !event.repeat;
  const handler = ($("viewer").open ? VIEWER_KEYS : GALLERY_KEYS)[key] ?? (isEditing && EDITING_KEYS[key]);
  if (handler && handler(getKeyTarget()) !== false) event.preventDefault();
};
$("open-help").onclick = GALLERY_KEYS["?"];
$("close-help").onclick = () => $("help").close();
