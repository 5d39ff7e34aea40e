// Saving decisions, undoing them, and the copy editor.

const TOAST_MS = 6000;
const MAX_UNDO_COUNT = 200;
let toastTimer;
// Requests are sent one at a time, so that they apply in the order of the keys.
let pendingSave = Promise.resolve();

// Each tab has its own history, which survives a reload.
const getUndoKey = () => `cgl-undo:${loaded.run.run}`;
const readUndoStack = () => JSON.parse(sessionStorage.getItem(getUndoKey())) ?? [];

function writeUndoStack(stack) {
  sessionStorage.setItem(getUndoKey(), JSON.stringify(stack.slice(-MAX_UNDO_COUNT)));
  $("undo").disabled = !stack.length;
}

function showToast(text, { isError = false, canUndo = false } = {}) {
  const toast = $("toast");
  toast.togglePopover(false);
  // Everything outside a modal dialog is inert.
  ($("viewer").open ? $("viewer") : document.body).append(toast);
  toast.className = isError ? "bad" : "";
  $("toast-text").textContent = text;
  $("toast-undo").hidden = !canUndo;
  toast.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.togglePopover(false), isError ? 2 * TOAST_MS : TOAST_MS);
}

function enqueueSave(action) {
  const result = pendingSave.then(action);
  pendingSave = result.catch(() => {});
  return result;
}

async function sendChange(key, change) {
  const { product, undo } = await source.saveDecision(key, change);
  drawProduct(product);
  if (viewer.product?.key === key) drawViewer({ product, index: null });
  drawCoverage();
  return undo;
}

/** Resolve once the server has saved `change`. A failure goes to `onError`. */
function saveChange(
  key,
  change,
  description,
  onError = (message) => showToast(`Not saved: ${message}`, { isError: true }),
) {
  const save = async () => {
    const undo = await sendChange(key, change);
    // A repeated request changes nothing.
    if (JSON.stringify(undo.changes) !== JSON.stringify(undo.expected))
      writeUndoStack([...readUndoStack(), { key, undo, description }]);
    showToast(`${description}. Saved.`, { canUndo: true });
  };
  return enqueueSave(save).catch((error) => onError(error.message));
}

function undoChange() {
  const undo = async () => {
    const stack = readUndoStack();
    const entry = stack.pop();
    if (!entry) return;
    try {
      await sendChange(entry.key, entry.undo);
      showToast(`Undone: ${entry.description}.`);
    } catch (error) {
      showToast(`Not undone: ${error.message}`, { isError: true });
      // After any other failure, the same undo can be tried again.
      if (!error.isConflict) return;
    }
    writeUndoStack(stack);
  };
  return enqueueSave(undo);
}

/** Reject or restore `ad`, or without one the whole product. */
function toggleRejection(product, ad) {
  const isRejected = (ad ?? product).isRejected;
  const description = `${isRejected ? "Restored" : "Rejected"} ${product.id}${ad ? ` in ${formatSize(ad.size)}` : ""}`;
  return saveChange(product.key, { action: isRejected ? "restore" : "reject", size: ad?.size }, description);
}

function openEditor(product) {
  if (!product.texts.length) return;
  const fields = product.texts.map((text) => ({
    ...text,
    input: createNode("textarea", { name: text.key, value: text.text, rows: 1, dir: "auto", maxLength: 2000 }),
  }));
  const buildLabel = ({ label, text, original, input }) => {
    const hint = text !== original && createNode("small", { className: "muted" }, `Originally: ${original}`);
    return createNode(
      "label",
      {},
      createNode("b", {}, label === "cta" ? "Button" : label.replaceAll("_", " ")),
      input,
      hint,
    );
  };
  $("editor-fields").replaceChildren(...fields.map(buildLabel));
  setMessage($("editor-error"), "");
  $("revert-copy").onclick = () => fields.forEach(({ input, original }) => (input.value = original));
  $("editor-form").onsubmit = (event) => {
    event.preventDefault();
    // Only the changed texts are sent, so another tab's correction of the others stays.
    const changed = fields.filter(({ input, text }) => input.value !== text.replaceAll(/\r\n?/g, "\n"));
    submitCorrections(product, Object.fromEntries(changed.map(({ key, input }) => [key, input.value])));
  };
  $("editor").onclose = () => $("viewer").open || focusCard(product.key, document.activeElement.name);
  $("editor").showModal();
  (fields.find(({ label }) => label === "title") ?? fields[0]).input.focus();
}

async function submitCorrections(product, texts) {
  if ($("save-copy").disabled) return;
  let errorMessage = "";
  if (Object.keys(texts).length) {
    Object.assign($("save-copy"), { disabled: true, textContent: "Laying out…" });
    await saveChange(
      product.key,
      { action: "correct", texts },
      `Corrected ${product.id}`,
      (message) => (errorMessage = `Not saved: ${message}`),
    );
    Object.assign($("save-copy"), { disabled: false, textContent: "Save" });
  }
  setMessage($("editor-error"), errorMessage);
  if (!errorMessage) $("editor").close();
}

$("editor-fields").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("editor-form").requestSubmit();
};
$("cancel-copy").onclick = () => $("editor").close();
$("undo").onclick = $("toast-undo").onclick = undoChange;
