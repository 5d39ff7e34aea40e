// A blind study. Each vote has its own storage key, so tabs never overwrite each other's pairs.

const STORAGE_PREFIX = `cgl-vote:${data.studyId}:`;
const TIE_CREDIT = 0.5;

/** `choice` is a side, "tie", "neither", or null while the pair is not judged. */
const readVote = (index) =>
  JSON.parse(localStorage.getItem(STORAGE_PREFIX + index)) ?? { eligible: [false, false], choice: null };
const writeVote = (index, vote) => localStorage.setItem(STORAGE_PREFIX + index, JSON.stringify(vote));
const formatPercent = (fraction) => (fraction === null ? "-" : `${+(100 * fraction).toFixed(1)}%`);
const findUnjudged = (start) => data.pairs.findIndex((_, index) => index >= start && readVote(index).choice === null);
let position = Math.max(0, findUnjudged(0));

function movePosition(step) {
  position = Math.min(Math.max(position + step, 0), data.pairs.length - 1);
  drawPair();
}

function toggleEligible(side) {
  const { eligible, choice } = readVote(position);
  writeVote(position, { eligible: eligible.with(side, !eligible[side]), choice: choice === "neither" ? null : choice });
  drawPair();
}

/** The next pair is one that no tab has judged. */
function saveChoice(choice) {
  writeVote(position, { eligible: choice === "neither" ? [false, false] : readVote(position).eligible, choice });
  position = [findUnjudged(position), findUnjudged(0), position].find((index) => index >= 0);
  drawPair();
}

/** Return one row for each side of each judged pair. */
function listBallots() {
  return data.pairs.flatMap(({ id, size, sides }, index) => {
    const { eligible, choice } = readVote(index);
    const buildBallot = ({ run }, side) => ({
      image_id: id,
      size,
      run,
      eligible: eligible[side],
      best: choice === side,
      tie: choice === "tie",
    });
    return choice === null ? [] : sides.map(buildBallot);
  });
}

function computeScores() {
  return data.runs.map((name, run) => {
    const ballots = listBallots().filter((ballot) => ballot.run === run);
    const computeMean = (getValue) =>
      ballots.length ? ballots.reduce((sum, ballot) => sum + getValue(ballot), 0) / ballots.length : null;
    return {
      run: name,
      pairs: ballots.length,
      P_qs: computeMean(({ eligible }) => +eligible),
      P_best: computeMean(({ best, tie }) => (tie ? TIE_CREDIT : +best)),
    };
  });
}

function drawPair() {
  const { eligible, choice } = readVote(position);
  data.pairs[position].sides.forEach(({ image }, side) => {
    $(`image-${side}`).src = image;
    $(`eligible-${side}`).ariaPressed = eligible[side];
    $(`best-${side}`).ariaPressed = choice === side;
  });
  for (const name of ["tie", "neither"]) $(name).ariaPressed = choice === name;
  $("position").textContent = `Pair ${position + 1} of ${data.pairs.length}, ${listBallots().length / 2} judged`;
  $("scores").replaceChildren(
    ...computeScores().map(({ run, P_qs, P_best }) => createRow(run, formatPercent(P_qs), formatPercent(P_best))),
  );
}

function exportVotes() {
  const votes = listBallots().map((ballot) => ({ ...ballot, run: data.runs[ballot.run] }));
  const file = new Blob([JSON.stringify({ scores: computeScores(), votes }, null, 2)], { type: "application/json" });
  createNode("a", { href: URL.createObjectURL(file), download: "votes.json" }).click();
}

function clearVotes() {
  if (!confirm("Clear all votes?")) return;
  data.pairs.forEach((_, index) => localStorage.removeItem(STORAGE_PREFIX + index));
  movePosition(-position);
}

// A button's id, its key, and what both do.
const ACTIONS = [
  ["eligible-0", "1", () => toggleEligible(0)],
  ["eligible-1", "2", () => toggleEligible(1)],
  ["best-0", "arrowleft", () => saveChoice(0)],
  ["best-1", "arrowright", () => saveChoice(1)],
  ["tie", "t", () => saveChoice("tie")],
  ["neither", "x", () => saveChoice("neither")],
  ["export", null, exportVotes],
  ["clear", null, clearVotes],
];

function startStudy() {
  for (const [id, , action] of ACTIONS) $(id).onclick = ignoreRepeatedClick(action);
  $("previous").onclick = () => movePosition(-1);
  $("next").onclick = () => movePosition(1);
  const handlers = new Map([
    ...ACTIONS.map(([, key, action]) => [key, action]),
    ["p", $("previous").onclick],
    ["n", $("next").onclick],
  ]);
  document.onkeydown = (event) =>
    void (event.altKey || event.ctrlKey || event.metaKey || event.repeat || handlers.get(event.key.toLowerCase())?.());
  onstorage = drawPair;
  const sampleText =
    data.shown < data.products
      ? ` The pairs are of ${formatNumber(data.shown)} of ${formatNumber(data.products)} products.`
      : "";
  $("scope").textContent = `The first choices of two runs where they differ, shuffled and unnamed.${sampleText}`;
  drawPair();
}

$("study").hidden = !data.pairs.length;
if (data.pairs.length) startStudy();
else
  $("scope").textContent =
    "There is nothing to compare: the two runs have the same first choices, or their photos cannot be read.";
