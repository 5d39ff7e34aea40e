// The threshold sliders, what they remove in each size, and the commands that apply them.

const MAIN_SLIDER_COUNT = 4;
let sliders = [];

function buildSliders(metrics) {
  sliders = metrics.filter((metric) => metric.steps.length).map(createSlider);
  const nodes = sliders.map((slider) => slider.node);
  const isOpen = sliders.slice(MAIN_SLIDER_COUNT).some(({ metric }) => findLimitIndex(metric) >= 0);
  const others = createNode(
    "details",
    { open: isOpen },
    createNode("summary", { className: "muted" }, "More thresholds"),
    ...nodes.slice(MAIN_SLIDER_COUNT),
  );
  $("sliders").replaceChildren(...nodes.slice(0, MAIN_SLIDER_COUNT), nodes.length > MAIN_SLIDER_COUNT ? others : "");
}

const findLimitIndex = (metric) => state.where.findIndex((text) => parseLimit(text).name === metric.name);

function createSlider(metric) {
  const { name, comparison, steps, counts } = metric;
  // The loosest position sets no threshold.
  const unsetPosition = comparison === "<=" ? steps.length - 1 : 0;
  const input = createNode("input", {
    type: "range",
    id: `limit-${name}`,
    min: 0,
    max: steps.length - 1,
    ariaLabel: metric.label,
  });
  const getLimit = () => (input.valueAsNumber === unsetPosition ? null : steps[input.valueAsNumber]);
  const bars = counts.map((count) => {
    const bar = createNode("i");
    // The square root keeps a thin tail visible beside a tall peak.
    bar.style.height = `${100 * Math.sqrt(count / Math.max(...counts))}%`;
    return bar;
  });
  const [output, loss] = [createNode("output"), createNode("small")];
  const node = createNode(
    "label",
    { className: comparison === "<=" ? "slider" : "slider minimum", htmlFor: input.id },
    createNode("span", { className: "row" }, createNode("b", { className: "grow" }, metric.label), output),
    createNode("small", { className: "muted" }, metric.description),
    createNode("span", { className: "bars" }, ...bars),
    input,
    loss,
  );
  const slider = { metric, node, input, output, loss, bars, unsetPosition };
  input.oninput = () => drawSliderValue(slider, getLimit());
  input.onchange = () => {
    const others = state.where.filter((text) => parseLimit(text).name !== name);
    updateState({ where: getLimit() === null ? others : [...others, `${name}${comparison}${getLimit()}`] }, true);
  };
  return slider;
}

function drawSliderValue({ metric, input, output, bars }, limit) {
  const isMaximum = metric.comparison === "<=";
  output.value = input.ariaValueText = limit === null ? "any" : `${isMaximum ? "at most" : "at least"} ${limit}`;
  bars.forEach((bar, index) =>
    bar.classList.toggle("is-removed", limit !== null && metric.steps[index] >= limit === isMaximum),
  );
}

function drawThresholds() {
  const isOpen = Boolean(state.thresholds) && !state.tab;
  $("thresholds").hidden = !isOpen;
  const label = state.where.length ? `Thresholds (${state.where.length})` : "Thresholds";
  Object.assign($("toggle-thresholds"), { textContent: label, ariaPressed: isOpen, hidden: Boolean(state.tab) });
  $("reset-thresholds").disabled = !state.where.length;
  for (const slider of sliders) {
    const text = state.where[findLimitIndex(slider.metric)];
    const limit = text ? parseLimit(text).value : null;
    slider.input.value =
      limit === null ? slider.unsetPosition : slider.metric.steps.findLastIndex((step) => step <= limit);
    drawSliderValue(slider, limit);
  }
  drawCommands();
}

function drawCommands() {
  const { quotedRun, overridesOption, hasCopy } = loaded.run;
  const joinWords = (...words) => words.filter(Boolean).join(" ");
  const whereOptions = joinWords(...state.where.map((text) => `--where "${text}"`));
  // `filter` refuses to replace a run of other thresholds, so each set gets its own directory.
  const digest = [...whereOptions].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) % 1679609, 0);
  const kept = `kept-${digest.toString(36)}`;
  $("command").textContent = joinWords("cgl filter", quotedRun, kept, whereOptions, "--top 1", overridesOption);
  $("render-command").textContent = joinWords("cgl render", kept, "ads", !hasCopy && "--wireframe", overridesOption);
  $("publish-options").textContent = joinWords(whereOptions, overridesOption);
  $("publish-hint").hidden = !whereOptions;
}

function drawLosses({ bySize, byLimit }) {
  const { sizes } = loaded.run;
  const buildCell = (outcome, index) => {
    const count = bySize[outcome][index];
    return createNode(
      "td",
      { className: (outcome === "removed" && count) || (outcome === "served" && !count) ? "bad" : "" },
      formatNumber(count),
    );
  };
  const buildRow = (size, index) =>
    createRow(
      formatSize(size),
      ...["served", "removed", "rejected", "missing"].map((outcome) => buildCell(outcome, index)),
    );
  $("coverage-rows").replaceChildren(...sizes.map(buildRow));
  for (const { metric, loss } of sliders) {
    const counts = byLimit[findLimitIndex(metric)];
    const losses = counts?.flatMap((count, index) =>
      count ? [`${formatNumber(count)} in ${formatSize(sizes[index])}`] : [],
    );
    loss.className = losses?.length ? "bad" : "muted";
    setMessage(loss, !counts ? "" : losses.length ? `Removes ${losses.join(", ")}` : "Every ad keeps a candidate");
  }
}

$("toggle-thresholds").onclick = () =>
  updateState({ thresholds: state.thresholds ? "" : "open", page: state.page }, true);
$("reset-thresholds").onclick = () => updateState({ where: [] });
$("copy-command").onclick = () =>
  navigator.clipboard.writeText(`${$("command").textContent} && ${$("render-command").textContent}`).then(
    () => showToast("Copied."),
    () => showToast("The browser refused. Select the commands to copy them.", { isError: true }),
  );
