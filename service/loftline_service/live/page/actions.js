// The buttons that command a model or fetch its file.

import { Refusal, modelPath, request } from "./api.js";
import { byId, count, dateOf, show } from "./dom.js";
import { saveModel } from "./download.js";
import { toast } from "./toast.js";

const BUTTONS = ["freeze", "checkpoint", "rollback", "download"];
const DOUBLE_CLICK_MS = 600; // the least that a button waits, so that a second click cannot undo the first

export class Actions {
  constructor(name, hurry) {
    Object.assign(this, { name, hurry, path: modelPath(name), waiting: new Set(), readOnly: byId("read-only") });
    this.buttons = Object.fromEntries(BUTTONS.map((id) => [id, byId(id)]));
    for (const id of BUTTONS) this.buttons[id].addEventListener("click", () => this.run(id));
    this.disable();
  }

  update({ status, may_write }, checkpoints) {
    Object.assign(this, { status, may_write, checkpoints, connected: true });
    this.readOnly.hidden = may_write;
    this.showButtons();
  }

  disable() {
    this.connected = false;
    this.showButtons();
  }

  showButtons() {
    for (const [id, button] of Object.entries(this.buttons)) {
      const empty = id === "rollback" && !this.status?.checkpoints.length;
      button.title = empty ? "There is no checkpoint yet" : "";
      button.ariaBusy = this.waiting.has(id);
      button.disabled = !this.connected || this.waiting.has(id) || empty || (id !== "download" && !this.may_write);
    }
    const [label, busy] = this.status?.frozen ? ["Resume", "Resuming…"] : ["Freeze", "Freezing…"];
    if (this.buttons.freeze.textContent.endsWith("…") && this.waiting.has("freeze")) return;
    show(this.buttons.freeze, this.waiting.has("freeze") ? busy : label);
  }

  /** The outcome names the model, since another may be on the page by the time that it is known. */
  async run(id) {
    const paused = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
    this.waiting.add(id);
    this.showButtons();
    try {
      const text = await this[id]();
      if (text) toast(`${this.name}: ${text}`);
    } catch (error) {
      const silent = "the service did not answer. Check whether it acted.";
      toast(`${this.name}: ${error instanceof Refusal ? `refused, because ${error.message}` : silent}`, "bad");
    }
    this.hurry();
    await paused;
    this.waiting.delete(id);
    this.showButtons();
  }

  async command(method, path) {
    this.status = await (await request(method, path)).json();
  }

  async freeze() {
    const { frozen } = this.status;
    await this.command("POST", `${this.path}/${frozen ? "resume" : "freeze"}`);
    return frozen ? "learning again." : "frozen. Samples no longer change it.";
  }

  async checkpoint() {
    const field = byId("checkpoint-name");
    field.value = `sample-${this.status.samples}`;
    field.select();
    if (!(await answer(byId("checkpoint-dialog")))) return null;
    await this.command("PUT", this.checkpointPath(field.value));
    return `kept as ${field.value}.`;
  }

  async rollback() {
    const list = byId("checkpoints");
    const option = (name) => {
      const made = this.checkpoints.find(({ checkpoint }) => checkpoint === name);
      return new Option(
        made?.unix_time ? `${name}: ${dateOf(made.unix_time)}, sample ${count(made.sample)}` : name,
        name,
      );
    };
    list.replaceChildren(...this.status.checkpoints.map(option).reverse());
    list.selectedIndex = 0;
    const choice = await answer(byId("rollback-dialog"));
    if (!choice) return null;
    const path = this.checkpointPath(list.value);
    await (choice === "forget" ? this.command("DELETE", path) : this.command("POST", `${path}/rollback`));
    return `${choice === "forget" ? "forgot" : "rolled back to"} ${list.value}.`;
  }

  async download() {
    await saveModel(await request("GET", `${this.path}/file`), this.name);
    return null;
  }

  checkpointPath(name) {
    return `${this.path}/checkpoints/${encodeURIComponent(name)}`;
  }
}

/** The value of the button that closed it, which is empty for Cancel. */
function answer(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
