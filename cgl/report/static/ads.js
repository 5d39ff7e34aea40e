// Which candidate an ad publishes, and how a candidate is displayed.

const TREATMENT_LABELS = { full_bleed: "Full photo", cutout: "Cut-out", split: "Split", card: "Card" };
const OUTCOME_BADGES = {
  rejected: ["Rejected", "bad"],
  removed: ["Removed", "warning"],
  missing: ["Withheld", "warning"],
};

const formatSize = (size) => (size === "original" ? "Photo size" : size.replace("x", "×"));
const listAds = (product, size) => product.ads.filter((ad) => !size || ad.size === size);
const isCorrected = (product) => product.texts.some(({ text, original }) => text !== original);
const createBadge = (label, tone) => createNode("span", { className: `badge ${tone}` }, label);

/** A metric that does not apply to a candidate passes. */
function passesLimits(candidate, where) {
  return [...where, ...loaded.run.baseLimits].map(parseLimit).every(({ name, comparison, value }) => {
    return !(comparison === "<=" ? candidate.values[name] > value : candidate.values[name] < value);
  });
}

/** Return the index of the pick or of the first candidate that passes, or -1. */
function findPublishedIndex(ad, where) {
  return ad.pickIndex ?? ad.candidates.findIndex((candidate) => passesLimits(candidate, where));
}

const getShownIndex = (ad, where) => Math.max(0, findPublishedIndex(ad, where));

function getOutcome(product, ad, where) {
  if (product.isRejected || ad.isRejected) return "rejected";
  if (ad.isWithheld) return "missing";
  return findPublishedIndex(ad, where) < 0 ? "removed" : "served";
}

function setCanvasSize(node, ad) {
  node.style.setProperty("--aspect", ad.width / ad.height);
  node.style.setProperty("--width", `${ad.width}px`);
  return node;
}

function buildBoxes(ad, candidate) {
  return candidate.boxes.map(([kind, ...box]) => {
    const outline = createNode("i", { className: kind });
    ["left", "top", "width", "height"].forEach((side, index) => {
      outline.style[side] = `${(100 * box[index]) / (index % 2 ? ad.height : ad.width)}%`;
    });
    return outline;
  });
}

/** Without an image, the canvas shows the layout's boxes and the cause. */
function buildCanvas(product, ad, candidate) {
  const canvas = setCanvasSize(createNode("span", { className: "canvas" }), ad);
  const view = state.view === "saliency" ? "saliency" : "ad";
  const explainFailure = async () => {
    const message = await source.explainMissingImage(product, candidate, view);
    canvas.replaceChildren(...buildBoxes(ad, candidate), createNode("small", {}, message));
  };
  const src = source.getImageUrl(product, candidate, view);
  const alt = `${product.title || product.id}, ${formatSize(ad.size)}`;
  if (src)
    canvas.append(
      createNode("img", { loading: "lazy", alt, onerror: explainFailure, src }),
      ...(state.view ? buildBoxes(ad, candidate) : []),
    );
  else explainFailure();
  return canvas;
}
