// The list of products: one card each, with its sizes side by side.

const AD_HEIGHT = 250;
const CARD_PADDING = 34;
const MIN_CARD_WIDTH = 330;

/** The cards of the current page by product key: `{ node, product, loading }`. */
let cards = new Map();

function drawGallery(headings) {
  const previous = cards;
  cards = new Map(headings.map((heading) => [heading.key, previous.get(heading.key) ?? createCard(heading)]));
  const list = $("list");
  const nodes = [...cards.values()].map((card) => card.node);
  // Moving a node would drop its focus.
  if (nodes.length !== list.children.length || nodes.some((node, index) => node !== list.children[index]))
    list.replaceChildren(...nodes);
  list.style.setProperty("--card-width", `${computeCardWidth()}px`);
  for (const [key, card] of cards) if (previous.get(key)?.loading) loadCard(key, card);
}

function computeCardWidth() {
  const sizes = state.size ? [state.size] : loaded.run.sizes;
  const widths = sizes.map((size) => {
    const [width, height] = size === "original" ? [AD_HEIGHT, AD_HEIGHT] : size.split("x").map(Number);
    return Math.min(width, (AD_HEIGHT * width) / height);
  });
  return Math.max(
    MIN_CARD_WIDTH,
    widths.reduce((sum, width) => sum + width, CARD_PADDING),
  );
}

// A product costs a read of the run, so it is loaded only when its card nears the viewport.
const cardObserver = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting || !target.isConnected) cardObserver.unobserve(target);
      if (isIntersecting && cards.has(target.dataset.key)) getCardProduct(target.dataset.key);
    }
  },
  { rootMargin: "400px" },
);

function createCard(heading) {
  const node = createNode(
    "article",
    { className: "product panel is-loading", tabIndex: -1 },
    createNode("div", { className: "row" }, buildHeading(heading)),
  );
  Object.assign(node.dataset, { key: heading.key, id: heading.id });
  cardObserver.observe(node);
  return { node };
}

function loadCard(key, card) {
  const showError = (error) => {
    card.drawnState = null;
    card.node.replaceChildren(card.node.firstChild, createNode("p", { className: "notice bad" }, error.message));
  };
  return (card.loading = source.getProduct(key).then(drawProduct, showError));
}

/** Resolve to the product of a card, or to undefined if it cannot be loaded. */
async function getCardProduct(key) {
  const card = cards.get(key);
  await (card.loading ?? loadCard(key, card));
  return card.product;
}

function drawProduct(product) {
  const card = cards.get(product.key);
  const drawnState = JSON.stringify([product, state.size, state.where, state.view]);
  if (!card || card.drawnState === drawnState) return;
  Object.assign(card, { product, drawnState });
  const ads = listAds(product, state.size).map((ad) => buildAd(product, ad));
  const failures = product.failures.filter((failure) => !state.size || [state.size, ""].includes(failure.size));
  card.node.classList.remove("is-loading");
  replaceKeepingFocus(
    card.node,
    createNode(
      "div",
      { className: "row" },
      buildHeading(product, ...buildProductBadges(product)),
      ...buildProductActions(product),
    ),
    product.flags.length && buildFlagNotice(product),
    ads.length && createNode("div", { className: "ads" }, ...ads),
    ...failures.map(buildFailureNotice),
  );
  if (viewer.product?.key === product.key) drawViewer({ product });
}

function buildHeading({ id, title }, ...badges) {
  const idNode = title && createNode("span", { className: "muted" }, id);
  return createNode(
    "div",
    { className: "row heading" },
    createNode("h2", { dir: "auto" }, title || id),
    idNode,
    ...badges,
  );
}

function buildProductBadges(product) {
  return [
    product.isRejected && createBadge("Rejected", "bad"),
    isCorrected(product) && createBadge("Corrected", "accent"),
  ];
}

function buildProductActions(product) {
  if (!source.isEditable) return [];
  return [
    product.texts.length && createButton("Correct copy", () => openEditor(product), { name: "correct" }),
    createButton(product.isRejected ? "Restore product" : "Reject product", () => toggleRejection(product), {
      name: "reject-product",
    }),
  ];
}

function buildFlagNotice(product) {
  const text = createNode(
    "div",
    { className: "grow" },
    createNode("b", {}, "Needs another look"),
    createNode("p", {}, product.flags.join(" ")),
  );
  const dismiss = () => saveChange(product.key, { action: "dismiss" }, "Marked as reviewed");
  return createNode(
    "div",
    { className: "notice warning row" },
    text,
    source.isEditable && createButton("Mark as reviewed", dismiss, { name: "dismiss" }),
  );
}

function buildFailureNotice({ size, cause, message, remedy }) {
  const heading = createNode("b", {}, `No ad${size && ` in ${formatSize(size)}`}: ${cause}`);
  return createNode(
    "div",
    { className: "notice bad" },
    heading,
    createNode("p", {}, remedy),
    createNode("p", {}, createNode("small", { className: "muted" }, message)),
  );
}

function buildAd(product, ad) {
  const outcome = getOutcome(product, ad, state.where);
  const candidate = ad.candidates[getShownIndex(ad, state.where)];
  const badge =
    outcome === "served"
      ? ad.pickIndex !== null && createBadge("Picked", "good")
      : createBadge(...OUTCOME_BADGES[outcome]);
  const node = createNode(
    "figure",
    { className: outcome === "served" ? "ad" : "ad is-excluded" },
    createButton(buildCanvas(product, ad, candidate), () => openViewer(product, ad.size), { name: ad.size }),
    createNode("figcaption", {}, `${ad.width}×${ad.height}`, badge),
  );
  Object.assign(node.dataset, { size: ad.size, outcome });
  return setCanvasSize(node, ad);
}

/** Resolve to the key of the product `step` cards after that with `key`, turning the page if needed. */
async function findNeighbor(key, step) {
  const keys = [...cards.keys()];
  const neighbor = keys[keys.indexOf(key) + step];
  if (neighbor || $(step > 0 ? "next-page" : "previous-page").disabled) return neighbor;
  await turnPage(step);
  return [...cards.keys()].at(step > 0 ? 0 : -1);
}

/** Focus the ad in `size` of the product with `key`, else its first ad, else its card. */
async function focusCard(key, size) {
  if (!cards.has(key)) return;
  const { node } = cards.get(key);
  await getCardProduct(key);
  const buttons = [...node.querySelectorAll(".ad > button")];
  (buttons.find((button) => button.name === size) ?? buttons[0] ?? node).focus({ preventScroll: true });
  node.scrollIntoView({ block: "nearest" });
}
