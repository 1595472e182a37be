// The buttons that command a model or fetch its file.

import { Refusal, modelPath, request } from "./api.js";
import { byId, element, tell } from "./dom.js";

const BUTTONS = ["freeze", "checkpoint", "rollback", "download"];
const OUTCOME_MS = 6000;
const DOWNLOAD_MS = 60000; // for the browser to copy the file from memory

export class Actions {
  constructor(name, hurry) {
    Object.assign(this, { name, hurry, path: modelPath(name), outcome: byId("outcome") });
    this.buttons = Object.fromEntries(BUTTONS.map((id) => [id, byId(id)]));
    for (const id of BUTTONS) this.buttons[id].addEventListener("click", () => this.run(() => this[id]()));
    this.disable();
  }

  update({ status, may_write }) {
    this.status = status;
    tell(this.buttons.freeze, status.frozen ? "Resume" : "Freeze");
    for (const [id, button] of Object.entries(this.buttons)) {
      const locked = id !== "download" && !may_write && "This token is read-only";
      const empty = id === "rollback" && !status.checkpoints.length && "There is no checkpoint yet";
      button.title = locked || empty || "";
      button.disabled = Boolean(button.title);
    }
  }

  disable() {
    for (const button of Object.values(this.buttons)) button.disabled = true;
  }

  async run(action) {
    let text;
    try {
      text = await action();
      this.outcome.classList.remove("bad");
    } catch (error) {
      text =
        error instanceof Refusal ? `Refused: ${error.message}` : "The service did not answer. Check whether it acted.";
      this.outcome.classList.add("bad");
    }
    tell(this.outcome, text);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => tell(this.outcome, null), OUTCOME_MS);
    this.hurry();
  }

  async freeze() {
    const { frozen } = this.status;
    await request("POST", `${this.path}/${frozen ? "resume" : "freeze"}`);
    return frozen ? "Learning again." : "Frozen: samples no longer change the model.";
  }

  async checkpoint() {
    const field = byId("checkpoint-name");
    field.value = `sample-${this.status.samples}`;
    field.select();
    if (!(await confirmed(byId("checkpoint-dialog")))) return null;
    await request("PUT", this.checkpointPath(field.value));
    return `Kept as ${field.value}.`;
  }

  async rollback() {
    const list = byId("checkpoints");
    list.replaceChildren(...this.status.checkpoints.map((name) => new Option(name, name)).reverse());
    list.selectedIndex = 0;
    if (!(await confirmed(byId("rollback-dialog")))) return null;
    await request("POST", `${this.checkpointPath(list.value)}/rollback`);
    return `Rolled back to ${list.value}.`;
  }

  /** Fetched, not linked to, because a link cannot carry the token's header. */
  async download() {
    const href = URL.createObjectURL(await (await request("GET", `${this.path}/file`)).blob());
    element("a", { href, download: `${this.name}.loftline` }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
    return null;
  }

  checkpointPath(name) {
    return `${this.path}/checkpoints/${encodeURIComponent(name)}`;
  }
}

function confirmed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}
