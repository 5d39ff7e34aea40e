// The list of failures, grouped by cause.

function drawFailures(failures) {
  cards = new Map();
  $("list").replaceChildren(
    ...Map.groupBy(failures, (failure) => failure.reason)
      .values()
      .map(buildFailureGroup),
  );
}

function buildFailureGroup(failures) {
  const [{ reason, cause, remedy }] = failures;
  const count = loaded.facets?.reasons.find((entry) => entry.reason === reason)?.count;
  const buildRow = (failure) =>
    createRow(
      createNode("td", {}, buildHeading(failure)),
      failure.size ? formatSize(failure.size) : "All sizes",
      failure.message,
    );
  const header = createRow(...["Product", "Size", "Details"].map((label) => createNode("th", {}, label)));
  return createNode(
    "section",
    { className: "failure-group panel" },
    createNode(
      "div",
      { className: "row" },
      createNode("h2", {}, cause),
      count && createBadge(formatCount(count, "product"), "bad"),
    ),
    createNode("p", {}, remedy),
    createNode("table", {}, createNode("thead", {}, header), createNode("tbody", {}, ...failures.map(buildRow))),
  );
}
