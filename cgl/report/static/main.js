// Loading the run, and drawing the page whenever its state changes.

const RETRY_MS = 3000;
let retryTimer;

/**
 * Return a function that runs `load` and then `draw`. Calls during a load are merged into one
 * more load, so the latest state wins and a slow server gets no backlog.
 */
function createRefresher(load, draw) {
  let running = null;
  let isStale = false;
  const run = async () => {
    try {
      let result;
      do {
        isStale = false;
        result = await load();
      } while (isStale);
      draw(result);
    } catch (error) {
      showPageError(error);
    } finally {
      running = null;
    }
  };
  return () => {
    isStale = true;
    return (running ??= run());
  };
}

/** A job that updates the run, or a restart of the server, ends by itself. */
function showPageError(error) {
  setMessage($("error"), error.message);
  clearTimeout(retryTimer);
  retryTimer = setTimeout(loadRun, RETRY_MS);
}

const drawList = createRefresher(
  () => {
    $("results").ariaBusy = true;
    return state.tab ? source.listFailures(getQuery()) : source.listProducts(getQuery());
  },
  ({ total, items }) => {
    const pageSize = loaded.run.pageSizes[state.tab ? "failures" : "products"];
    const pageCount = total === null ? null : Math.ceil(total / pageSize);
    if (pageCount && state.page >= pageCount) return void setTimeout(updateState, 0, { page: pageCount - 1 }, true);
    (state.tab ? drawFailures : drawGallery)(items);
    $("list").className = state.tab ? "failures" : "";
    $("result-count").textContent =
      total === null ? "The first products" : formatCount(total, state.tab ? "failure" : "product");
    $("download-failures").hidden = !state.tab || !loaded.run.failed;
    $("pager").hidden = pageCount !== null && pageCount <= 1;
    $("page-number").textContent =
      `Page ${formatNumber(state.page + 1)}${pageCount ? ` of ${formatNumber(pageCount)}` : ""}`;
    $("previous-page").disabled = state.page === 0;
    $("next-page").disabled = pageCount !== null && state.page + 1 >= pageCount;
    $("results").ariaBusy = false;
    setMessage($("error"), "");
  },
);

const drawCoverage = createRefresher(
  async () => loaded.facets && source.getCoverage(state.where),
  (coverage) => {
    loaded.coverage = coverage;
    drawHeadline();
    if (coverage) drawLosses(coverage);
  },
);

function drawPage() {
  drawToolbar();
  drawThresholds();
  return Promise.all([drawList(), drawCoverage()]);
}

async function turnPage(step) {
  await updateState({ page: state.page + step });
  scrollTo(0, 0);
}

function drawRunDetails() {
  const { run, expired } = loaded.run;
  $("run-name").textContent = run;
  document.title = `${run.split("/").at(-1)} · cgl review`;
  setMessage(
    $("expired"),
    expired
      ? `A sale has started or ended for ${formatCount(expired, "product")}, whose ads are out of date. Run publish or generate again.`
      : "",
  );
  $("download-failures").href = source.failuresUrl;
  $("undo").hidden = !source.isEditable;
  if (source.isEditable) writeUndoStack(readUndoStack());
}

// The first page is drawn before the index of a large run is complete.
const loadRun = createRefresher(
  async () => {
    loaded.run = await source.getRun();
    drawRunDetails();
    const firstPage = drawPage();
    await source.waitForIndex((fraction) =>
      setMessage($("scope"), `Indexing the run for search and filters: ${Math.floor(100 * fraction)}%`),
    );
    setMessage($("scope"), source.scopeText);
    await firstPage;
    return source.getFacets();
  },
  (facets) => {
    if (JSON.stringify(facets) !== JSON.stringify(loaded.facets)) buildSliders(facets.metrics);
    loaded.facets = facets;
    drawPage();
  },
);

$("previous-page").onclick = () => turnPage(-1);
$("next-page").onclick = () => turnPage(1);
onpopstate = () => {
  state = readState();
  loadRun();
};
// Another tab or a job may have changed the run.
if (source.isEditable) onfocus = () => loadRun();
loadRun();
