// The headline and the toolbar.

const TYPING_DELAY_MS = 120;
const STATUSES = [
  ["failed", "failed", "bad"],
  ["flagged", "to look at again", "warning"],
  ["removed", "with a size removed by thresholds", "warning"],
  ["reject", "with a rejection", "bad"],
  ["pick", "with a pick", "good"],
  ["correct", "corrected", "accent"],
];
let typingTimer;
let listedColumn = "";

function drawHeadline() {
  const { run, coverage } = loaded;
  const counts = { ...coverage, failed: run.failed };
  const failedText = run.failed ? `; ${formatNumber(run.failed)} failed` : "";
  if (coverage) {
    const { complete, products, isEstimate } = coverage;
    const sizesText = run.sizes.length > 1 ? " in every size" : "";
    $("headline").textContent =
      `${isEstimate ? "About " : ""}${formatNumber(complete)} of ${formatCount(products, "product")} ${complete === 1 ? "has" : "have"} an ad${sizesText}${failedText}`;
  } else if (run.products) $("headline").textContent = formatCount(run.products, "product") + failedText;
  const buildButton = ([status, label, className]) => {
    const toggleStatus = () => updateState({ status: state.status === status ? "" : status, tab: "" });
    return createButton(`${formatNumber(counts[status] ?? 0)} ${label}`, toggleStatus, {
      name: status,
      className,
      ariaPressed: state.status === status,
    });
  };
  replaceKeepingFocus(
    $("statuses"),
    ...STATUSES.filter(([status]) => counts[status] || state.status === status).map(buildButton),
  );
}

/** `options` are `[value, label]` pairs. With fewer than `minCount` of them, there is nothing to choose. */
function drawSelect(name, defaultLabel, options, minCount = 1) {
  const select = $(name);
  const nodes = [["", defaultLabel], ...options].map(([value, label]) => new Option(label, value));
  if (select.length !== nodes.length || nodes.some((node, index) => node.text !== select[index].text))
    select.replaceChildren(...nodes);
  select.value = state[name];
  select.classList.toggle("is-set", Boolean(state[name]));
  select.hidden = options.length < minCount || (Boolean(state.tab) && name !== "reason");
  select.onchange = () =>
    updateState({
      [name]: select.value,
      ...(name === "column" && { value: "" }),
      ...(name === "view" && { page: state.page }),
    });
}

function drawToolbar() {
  const { run, facets } = loaded;
  $("tab-ads").ariaPressed = !state.tab;
  Object.assign($("tab-failures"), {
    ariaPressed: Boolean(state.tab),
    textContent: `Failures (${formatNumber(run.failed)})`,
  });
  drawSelect(
    "size",
    "All sizes",
    run.sizes.map((size) => [size, formatSize(size)]),
    2,
  );
  drawSelect(
    "treatment",
    "All treatments",
    (facets?.treatments ?? []).map((name) => [name, TREATMENT_LABELS[name]]),
  );
  drawSelect(
    "reason",
    "Failure",
    (facets?.reasons ?? []).map(({ reason, cause, count }) => [reason, `${cause} (${formatNumber(count)})`]),
  );
  drawSelect(
    "column",
    "Feed column",
    (facets?.columns ?? []).map((name) => [name, name]),
  );
  drawSelect("sort", "Run order", [
    ["score", "Worst first"],
    ["occlusion", "Most covered first"],
    ["complexity", "Busiest first"],
  ]);
  drawSelect("view", "Show ads", [
    ["boxes", "Show boxes"],
    ["saliency", "Show saliency"],
  ]);
  $("value").hidden = !state.column || Boolean(state.tab);
  if (!typingTimer) for (const name of ["search", "value"]) $(name).value = state[name];
  $("clear-filters").hidden = !Object.keys(NO_FILTERS).some((name) => state[name]);
  if (state.column && state.column !== listedColumn) drawColumnValues((listedColumn = state.column));
}

async function drawColumnValues(column) {
  const values = await source.listValues(column).catch(() => []);
  if (column !== state.column) return;
  $("values").replaceChildren(...values.map((value) => new Option(value, value)));
  $("value").placeholder = values.length ? `Such as ${values[0]}` : "Value";
}

$("search").oninput = $("value").oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    typingTimer = null;
    updateState({ search: $("search").value, value: $("value").value }, true);
  }, TYPING_DELAY_MS);
};
$("tab-ads").onclick = () => updateState({ tab: "" });
$("tab-failures").onclick = () => updateState({ tab: "failures" });
$("clear-filters").onclick = () => updateState(NO_FILTERS);
$("toggle-filters").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
