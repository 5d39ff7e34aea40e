// One ad enlarged, with the other candidates of its size.

/** `index` is that of the enlarged candidate, or null for the one that is published. */
let viewer = {};

const getViewerAd = () => viewer.product.ads.find((ad) => ad.size === viewer.size) ?? viewer.product.ads[0];
const getViewerIndex = () =>
  Math.min(viewer.index ?? getShownIndex(getViewerAd(), state.where), getViewerAd().candidates.length - 1);

function openViewer(product, size) {
  drawViewer({ product, size, index: null });
  if (!$("viewer").open) $("viewer").showModal();
  $("viewer").focus();
}

function drawViewer(changes) {
  const { product } = Object.assign(viewer, changes);
  if (!product.ads.length) return $("viewer").close();
  const [ad, index] = [getViewerAd(), getViewerIndex()];
  const candidate = ad.candidates[index];
  $("viewer-title").textContent = product.title || product.id;
  $("viewer-id").replaceChildren(
    product.id,
    " ",
    product.isRejected || ad.isRejected ? createBadge("Rejected", "bad") : "",
  );
  $("stage").replaceChildren(buildCanvas(product, ad, candidate));
  const buildSizeButton = ({ size }) =>
    createButton(formatSize(size), () => drawViewer({ size, index: null }), {
      name: size,
      ariaPressed: size === ad.size,
    });
  replaceKeepingFocus($("viewer-sizes"), ...product.ads.map(buildSizeButton));
  replaceKeepingFocus($("viewer-actions"), ...(source.isEditable ? buildViewerActions(product, ad, index) : []));
  replaceKeepingFocus(
    $("candidates"),
    ...ad.candidates.map((_, other) => buildCandidateButton(product, ad, other, other === index)),
  );
  $("candidates").style.setProperty(
    "--columns",
    ad.width > 3 * ad.height ? 1 : ad.width > 1.4 * ad.height ? 2 : ad.width > 0.7 * ad.height ? 3 : 4,
  );
  const metrics = (loaded.facets?.metrics ?? []).filter(({ name }) => name in candidate.values);
  $("viewer-metrics").replaceChildren(
    ...metrics.map(({ name, label }) => createRow(label, String(+candidate.values[name].toFixed(3)))),
  );
}

function buildViewerActions(product, ad, index) {
  const unpick = () => saveChange(product.key, { action: "unpick", size: ad.size }, "Pick removed");
  return [
    index === ad.pickIndex
      ? createButton("Remove pick", unpick, { name: "pick" })
      : createButton("Pick this one", pickCandidate, { name: "pick", className: "primary" }),
    createButton(ad.isRejected ? "Restore ad" : "Reject ad", () => toggleRejection(product, ad), { name: "reject-ad" }),
    product.texts.length && createButton("Correct copy", () => openEditor(product), { name: "correct" }),
  ];
}

function buildCandidateButton(product, ad, index, isEnlarged) {
  const candidate = ad.candidates[index];
  let caption = TREATMENT_LABELS[candidate.treatment] ?? `No. ${index + 1}`;
  if (index === ad.pickIndex) caption = createBadge("Picked", "good");
  else if (index === findPublishedIndex(ad, state.where)) caption = createBadge("Best", "accent");
  else if (!passesLimits(candidate, state.where)) caption = createBadge("Removed", "warning");
  const properties = { name: String(index), ariaCurrent: isEnlarged, onclick: () => drawViewer({ index }) };
  return createNode("button", properties, buildCanvas(product, ad, candidate), caption);
}

function pickCandidate() {
  const ad = getViewerAd();
  const change = { action: "pick", candidate: ad.candidates[getViewerIndex()].key };
  return saveChange(viewer.product.key, change, `Picked for ${formatSize(ad.size)}`);
}

function moveCandidate(step) {
  const { length } = getViewerAd().candidates;
  drawViewer({ index: (getViewerIndex() + step + length) % length });
  $("viewer").focus();
  $("candidates").querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" });
}

function moveSize(step) {
  const { ads } = viewer.product;
  openViewer(viewer.product, ads.at((ads.indexOf(getViewerAd()) + step) % ads.length).size);
}

/** Products without an ad are skipped, up to one page of them. */
async function moveViewerProduct(step) {
  let key = viewer.product.key;
  for (let count = 0; count < loaded.run.pageSizes.products && (key = await findNeighbor(key, step)); count++) {
    const product = await getCardProduct(key);
    if (product?.ads.length) return $("viewer").open && openViewer(product, viewer.size);
  }
}

$("previous-product").onclick = () => moveViewerProduct(-1);
$("next-product").onclick = () => moveViewerProduct(1);
$("close-viewer").onclick = () => $("viewer").close();
$("viewer").onclose = () => {
  if ($("viewer").open) return;
  focusCard(viewer.product.key, viewer.size);
  viewer = {};
};
