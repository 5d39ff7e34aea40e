// The data source of `cgl review`. snapshot_source.js has the same interface.

const PROGRESS_POLL_MS = 400;

function buildUrl(route, parameters = {}) {
  return `api/${route}?${encodeParameters(parameters)}`;
}

async function requestJson(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Start cgl review again");
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { isConflict: response.status === 409 });
  return body;
}

const getJson = (route, parameters) => requestJson(buildUrl(route, parameters));

const source = {
  isEditable: true,
  scopeText: "",
  failuresUrl: buildUrl("failures.csv"),
  getRun: () => getJson("run"),
  getFacets: () => getJson("facets"),
  getCoverage: (where) => getJson("coverage", { where }),
  listProducts: (query) => getJson("products", query),
  listFailures: (query) => getJson("failures", query),
  listValues: (column) => getJson("values", { column }),
  getProduct: (product) => getJson("product", { product }),
  getImageUrl: (product, candidate, view) =>
    buildUrl("image", { product: product.key, candidate: candidate.key, view }),

  explainMissingImage(product, candidate, view) {
    return requestJson(this.getImageUrl(product, candidate, view)).catch((error) => error.message);
  },

  saveDecision(product, change) {
    const headers = { "Content-Type": "application/json" };
    return requestJson(buildUrl("decision"), { method: "POST", headers, body: JSON.stringify({ product, change }) });
  },

  async waitForIndex(onProgress) {
    for (let progress; !(progress = await getJson("progress")).isComplete;) {
      onProgress(progress.fraction);
      await new Promise((resolve) => setTimeout(resolve, PROGRESS_POLL_MS));
    }
  },
};
