// The data source of `cgl report`: the server's queries, on the products embedded in the file.

const isSample = data.products.length < data.coverage.products;
const STATUS_TESTS = {
  failed: (product, query) => product.failures.some((failure) => matchesFailure(failure, query)),
  removed: (product, query) =>
    listAds(product, query.size).some((ad) => getOutcome(product, ad, query.where) === "removed"),
  flagged: (product) => product.flags.length > 0,
  pick: (product) => product.ads.some((ad) => ad.pickIndex !== null),
  reject: (product) => product.isRejected || product.ads.some((ad) => ad.isRejected),
  correct: (product) => isCorrected(product),
};

function matchesSearch(item, search) {
  const text = `${item.id} ${item.title}`.toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

function matchesFailure(failure, { reason, size }) {
  return (!reason || failure.reason === reason) && (!size || !failure.size || failure.size === size);
}

function matchesProduct(product, query) {
  const hasTreatment = (ad) => ad.candidates[getShownIndex(ad, query.where)].treatment === query.treatment;
  return (
    matchesSearch(product, query.search) &&
    (!query.column ||
      !query.value ||
      String(product.cells[query.column]).toLowerCase() === query.value.trim().toLowerCase()) &&
    (!query.reason || STATUS_TESTS.failed(product, query)) &&
    (!query.status || STATUS_TESTS[query.status]?.(product, query)) &&
    (!query.treatment || listAds(product, query.size).some(hasTreatment))
  );
}

function computeBadness(product, { sort, size }) {
  const values = listAds(product, size).map((ad) => ad.candidates[ad.pickIndex ?? 0].values[sort]);
  return Math.max(
    -Number.MAX_VALUE,
    ...values.filter(Number.isFinite).map((value) => (sort === "score" ? -value : value)),
  );
}

function slicePage(items, page, pageSize) {
  return { total: items.length, items: items.slice(page * pageSize, (page + 1) * pageSize) };
}

/** For a sample, the counts of what thresholds remove are scaled to the whole run. */
function computeCoverage(where) {
  const whole = data.coverage;
  if (!where.length) return whole;
  const products = data.products.filter((product) => product.isSampled);
  const estimateCount = (test) => Math.round((products.filter(test).length * whole.products) / products.length);
  const isRemoved = (product, size, limits) => STATUS_TESTS.removed(product, { size, where: limits });
  const countBySize = (limits) =>
    data.run.sizes.map((size) => estimateCount((product) => isRemoved(product, size, limits)));
  const isComplete = (product) =>
    product.ads.filter((ad) => getOutcome(product, ad, where) === "served").length === data.run.sizes.length;
  const removed = countBySize(where);
  const served = removed.map((count, index) =>
    Math.max(0, whole.bySize.served[index] + whole.bySize.removed[index] - count),
  );
  return {
    ...whole,
    isEstimate: isSample,
    complete: estimateCount(isComplete),
    removed: estimateCount((product) => isRemoved(product, "", where)),
    bySize: { ...whole.bySize, served, removed },
    byLimit: where.map((limit) => countBySize([limit])),
  };
}

const source = {
  isEditable: false,
  scopeText: [
    "A read-only copy.",
    isSample && `It has a sample of ${formatNumber(data.products.length)} products, with the worst of the run.`,
    data.failures.length < data.failureCount &&
      `It lists ${formatNumber(data.failures.length)} of ${formatNumber(data.failureCount)} failures.`,
    "To see every candidate, and to pick, reject and correct, run cgl review.",
  ]
    .filter(Boolean)
    .join(" "),
  failuresUrl: data.failuresCsv,
  getRun: async () => data.run,
  getFacets: async () => data.facets,
  getCoverage: async (where) => computeCoverage(where),
  listValues: async (column) => [...new Set(data.products.map((product) => product.cells[column]).filter(Boolean))],
  getProduct: async (key) => data.products.find((product) => product.key === key),
  getImageUrl: (product, candidate, view) => data.images[candidate.key]?.[view],
  explainMissingImage: async (product, candidate) => data.images[candidate.key]?.error ?? "Not in this file",
  waitForIndex: async () => {},

  async listProducts(query) {
    const products = data.products.filter((product) => matchesProduct(product, query));
    if (query.sort) products.sort((a, b) => computeBadness(b, query) - computeBadness(a, query));
    return slicePage(products, query.page, data.run.pageSizes.products);
  },

  async listFailures({ search, reason, page }) {
    const failures = data.failures.filter(
      (failure) => matchesSearch(failure, search) && matchesFailure(failure, { reason }),
    );
    return slicePage(failures, page, data.run.pageSizes.failures);
  },
};
