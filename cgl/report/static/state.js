// The page's state. All that selects what is shown is in the URL's fragment, which also works for a file.

const NO_FILTERS = { search: "", size: "", treatment: "", column: "", value: "", status: "", reason: "" };
const DEFAULT_STATE = { ...NO_FILTERS, sort: "", where: [], page: 0, tab: "", view: "", thresholds: "" };
const LIMIT_PATTERN = /^(\w+)(<=|>=)(-?\d+(?:\.\d+)?(?:e-?\d+)?)$/;

/** What the source has told about the run. `facets` and `coverage` wait for its index. */
const loaded = { run: null, facets: null, coverage: null };
let state = readState();

function encodeParameters(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value) => [name, value]),
  );
  return new URLSearchParams(pairs).toString();
}

function readState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const texts = Object.fromEntries(Object.keys(DEFAULT_STATE).map((name) => [name, parameters.get(name) ?? ""]));
  // Thresholds go into a shell command, so nothing else may come from a link.
  const where = parameters.getAll("where").filter((text) => LIMIT_PATTERN.test(text));
  return { ...texts, where, page: Math.max(0, parseInt(texts.page) || 0) };
}

/** Apply `changes`, from the first page unless they name one. Typing sets `replacesHistory`. */
function updateState(changes, replacesHistory = false) {
  state = { ...state, page: 0, ...changes };
  history[replacesHistory ? "replaceState" : "pushState"](null, "", `#${encodeParameters(state)}`);
  return drawPage();
}

function getQuery() {
  const { tab, view, thresholds, ...query } = state;
  return query;
}

function parseLimit(text) {
  const [, name, comparison, value] = LIMIT_PATTERN.exec(text);
  return { name, comparison, value: Number(value) };
}
